"""The search for clients that the driver does not list, once it has answered "in use"."""

from __future__ import annotations

from ..holders.holder import process_holder
from ..host import host_path, read_text
from ..processes import pids_with_open
from .model import Gpu


def explain_in_use(gpu: Gpu) -> str:
    """Name what may be behind the driver's "in use", with the remedy."""
    pids = {process.pid for process in gpu.processes or ()} | pids_with_open(f"/dev/nvidia{gpu.minor}")
    processes = (str(process_holder(pid)) for pid in sorted(pids))
    holders = [*processes, *(f"kernel module {name}" for name in _client_modules())]
    if not holders:
        return (
            f"No process or kernel module shows as the holder of GPU {gpu.index}. "
            "A monitor such as DCGM can hold it unseen: stop it first, as the mig role does."
        )
    return (
        f"GPU {gpu.index} is held open by: {', '.join(holders)}. "
        "Stop the holder (the mig role stops the units in `mig_services`), or unload the module."
    )


def _client_modules() -> list[str]:
    """List the modules that sit on top of the driver, less the one that CUDA always leaves loaded."""
    names = set()
    for line in (read_text(host_path("/proc/modules")) or "").splitlines():
        name, _size, _count, users = line.split()[:4]
        if name == "nvidia":
            names.update(users.split(","))
        elif name.startswith("nvidia_drm"):
            names.add(name)
    return sorted(names - {"", "-", "nvidia_uvm"})
