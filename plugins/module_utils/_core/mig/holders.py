"""Who is using a GPU: the one definition of "busy", and the search for holders that the driver does not list."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Mapping, Sequence

from ..errors import Invalid
from ..host import host_path, read_text
from ..processes import describe_process, pids_with_open, process_unit
from ..units import unit_names
from ..values import shown, text_list
from .claims import container_claims
from .model import Gpu, Instance, Process

PROTECTED = "`protect`"


class BusyRule:
    """Busy means a process, a container's claim or `protect`. The services that we stop do not count."""

    def __init__(self, protect: Any = None, services: Any = None) -> None:
        self.units = unit_names(services)
        self.protected = {uuid.lower() for uuid in text_list(protect)}
        for uuid in text_list(protect):
            if not re.fullmatch(r"(mig|gpu)-[\w/-]+", uuid.lower()):
                raise Invalid(f"`protect` holds {shown(uuid)}. Give UUIDs, which start with MIG- or GPU-.")

    def mark(self, gpus: Sequence[Gpu]) -> list[Gpu]:
        claims = container_claims(gpus, self.units)
        return [self._mark_gpu(gpu, claims) for gpu in gpus]

    def _mark_gpu(self, gpu: Gpu, claims: Mapping[str, list[str]]) -> Gpu:
        jobs = [process for process in gpu.processes or () if process_unit(process.pid) not in self.units]
        instances = tuple(
            self._mark_instance(instance, [job for job in jobs if job.instance_id == instance.id], claims)
            for instance in gpu.instances
        )
        ids = {instance.id for instance in instances}
        holders = self._holders(gpu.uuid, [job for job in jobs if job.instance_id not in ids], claims)
        return replace(gpu, instances=instances, holders=holders)

    def _mark_instance(self, instance: Instance, jobs: list[Process], claims: Mapping[str, list[str]]) -> Instance:
        compute = tuple(
            replace(part, holders=self._holders(part.uuid, [job for job in jobs if job.compute_id == part.id], claims))
            for part in instance.compute
        )
        ids = {part.id for part in compute}
        holders = self._holders(None, [job for job in jobs if job.compute_id not in ids], claims)
        return replace(instance, compute=compute, holders=holders)

    def _holders(self, uuid: str | None, jobs: list[Process], claims: Mapping[str, list[str]]) -> tuple[str, ...]:
        protected = [PROTECTED] if uuid and uuid.lower() in self.protected else []
        return (*(describe_process(job.pid) for job in jobs), *claims.get(uuid or "", ()), *protected)


def explain_in_use(gpu: Gpu) -> str:
    """Name what may be behind the driver's "in use", with the remedy."""
    pids = {process.pid for process in gpu.processes or ()} | pids_with_open(f"/dev/nvidia{gpu.minor}")
    holders = [*map(describe_process, sorted(pids)), *(f"kernel module {name}" for name in _client_modules())]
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
