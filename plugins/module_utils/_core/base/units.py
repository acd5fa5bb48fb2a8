"""Names of systemd units: the ones that hold NVIDIA GPUs open, and the ones that start work."""

from __future__ import annotations

import re
from typing import Any

from .errors import Invalid
from .values import name_list, shown

# In the order in which they are stopped: clients before the host engine.
DEFAULT_UNITS = (
    "dcgm-exporter.service",
    "nvidia-dcgm-exporter.service",
    "nvsm.service",
    "nvsm-api-gateway.service",
    "nvsm-notifier.service",
    "nvsm-core.service",
    "nvsm-mqtt.service",
    "dcgm.service",
    "nvidia-dcgm.service",
)

# Each boot unit runs before these. Several distributions of Kubernetes have the kubelet inside a unit of their own.
WORK_UNITS = (
    "containerd.service",
    "crio.service",
    "docker.service",
    "k0scontroller.service",
    "k0sworker.service",
    "k3s-agent.service",
    "k3s.service",
    "kubelet.service",
    "podman-restart.service",
    "podman.service",
    "rke2-agent.service",
    "rke2-server.service",
    "slurmd.service",
    "snap.microk8s.daemon-containerd.service",
    "snap.microk8s.daemon-kubelite.service",
)

_UNIT_TYPES = (".service", ".socket", ".timer", ".path", ".target")


def unit_names(value: Any) -> list[str]:
    """Read a `units` or `services` option; None stands for the default list."""
    if value is None:
        return list(DEFAULT_UNITS)
    names = name_list(value)
    for name in names:
        if not re.fullmatch(r"\w[\w:.@\\-]{0,240}", name, re.ASCII):
            raise Invalid(f"{shown(name)} is not the name of a systemd unit. Name each unit in full, with no pattern.")
    return list(dict.fromkeys(name if name.endswith(_UNIT_TYPES) else f"{name}.service" for name in names))
