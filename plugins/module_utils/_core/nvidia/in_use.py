"""What to do once the driver has answered "in use": ask again for a while, and look for its unlisted clients."""

from __future__ import annotations

from itertools import islice
from time import sleep
from typing import Iterator

from ..base.driver_root import device_root
from ..base.holder import process_holder
from ..base.host import host_path, read_text
from ..base.processes import pids_with_open, process_name
from ..base.waiting import attempts
from .model import Gpu, Instance

_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.5, 2.0)
_MOST_SECONDS = 15  # The reading between two attempts can take longer than all the pauses.
_PERSISTENCED = "nvidia-persiste"  # The kernel cuts a process's name short.
_DRM_ALLOWS_RESETS = 595  # From this release on.


def retries() -> Iterator[bool]:
    """Yield after each pause. Any monitor is a client of a slice for the moment in which it reads it."""
    return (True for _attempt in islice(attempts(_MOST_SECONDS, _PAUSES, sleep), 1, None))


def possible_users(gpu: Gpu) -> set[int]:
    """The processes that have the GPU open, less the daemon that does no more than that."""
    return {pid for pid in _pids_with(gpu) if not (process_name(pid) or "").startswith(_PERSISTENCED)}


def explain_in_use(gpu: Gpu, instance: Instance | None) -> str:
    """Name what can be behind the refusal of a write to that instance, or to the mode, with the remedy."""
    jobs = gpu.processes or ()
    if instance is None:
        pids = {job.pid for job in jobs} | _pids_with(gpu)
    else:
        neighbours = {other.id for other in gpu.instances if other.place != instance.place}
        elsewhere = {job.pid for job in jobs if job.instance_id in neighbours}
        pids = (possible_users(gpu) - elsewhere) | {job.pid for job in jobs if job.instance_id not in neighbours}
    causes = []
    if pids:
        holders = ", ".join(str(process_holder(pid)) for pid in sorted(pids))
        causes.append(f"GPU {gpu.index} is held open by: {holders}. Stop the holder.")
    if instance is None and gpu.keeps_mode and _drm_blocks_resets():
        causes.append("The kernel module nvidia_drm holds it against a reset: unload that.")
    return " ".join(
        [
            *(causes or [f"No process shows as the holder of GPU {gpu.index}."]),
            "A monitor such as DCGM can hold it unseen. The mig role stops the units in `mig_services`.",
        ]
    )


def _pids_with(gpu: Gpu) -> set[int]:
    node = f"/dev/nvidia{gpu.minor}"
    return pids_with_open(node, device_root() + node)


def _drm_blocks_resets() -> bool:
    """No other module on top of the driver opens a GPU by itself, and this one only with `modeset=1`."""
    release = (read_text(host_path("/sys/module/nvidia/version")) or "").partition(".")[0]
    if release.isdigit() and int(release) >= _DRM_ALLOWS_RESETS:
        return False
    return read_text(host_path("/sys/module/nvidia_drm/parameters/modeset")) == "Y"
