"""Which devices the running containers were given. A host that runs no container pays a few `stat` calls."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Sequence

from ..host import host_path

if TYPE_CHECKING:
    from .running import Container

# An engine makes one of these under /run at its first use in a boot; a rootless one, under /run/user/UID.
_ENGINE_FOLDERS = ("docker", "libpod", "containerd")


def gpu_containers(ignore_units: Sequence[str] = ()) -> list[Container]:
    """List the running containers that have GPU device nodes, except exporters and those of `ignore_units`."""
    run = host_path("/run")
    if not any(os.path.isdir(home / name) for home in (run, *run.glob("user/*")) for name in _ENGINE_FOLDERS):
        return []
    from .running import containers_with_gpus

    return [found for found in containers_with_gpus() if not found.is_exporter and not found.belongs_to(ignore_units)]


def legacy_gpu_containers() -> list[str]:
    """Name the containers that `systemctl daemon-reload` would rob of their GPUs."""
    return [container.label for container in gpu_containers() if container.loses_gpus_on_reload]
