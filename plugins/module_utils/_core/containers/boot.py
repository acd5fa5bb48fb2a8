"""The boot job that writes the CDI spec once the slices are back, and before any engine starts."""

from __future__ import annotations

from typing import Any, Mapping

from ..boot import BootUnit, log, wait_for
from ..mig.driver import Driver
from ..mig.nvml import session
from ..records import host_lock
from .cdi import plan_cdi
from .devices import Device, live_devices

UNIT = BootUnit(
    name="containers",
    description="Write the CDI spec of the NVIDIA GPUs",
    after=("nvidia-persistenced.service", "slicewise-mig.service"),
    before=(
        "containerd.service",
        "crio.service",
        "docker.service",
        "kubelet.service",
        # Never after it: toolkit 1.19.0 orders that unit after multi-user.target, which would close a cycle.
        "nvidia-cdi-refresh.service",
        "podman-restart.service",
        "podman.service",
        "slurmd.service",
    ),
)


def _read_devices() -> list[Device]:
    with session() as nvml:
        return live_devices(Driver(nvml).snapshot())


def main(_stored: Mapping[str, Any]) -> None:
    wait_for(_read_devices)
    with host_lock():
        change = plan_cdi(_read_devices())
        change.carry_out()
    log("; ".join(change.actions) or "The CDI spec is current.")
