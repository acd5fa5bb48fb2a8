"""The holders of NVIDIA GPUs and slices."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from ..base.holder import Holder, Kind
from ..nvidia.devices import slice_nodes
from ..nvidia.driver import Driver
from ..nvidia.model import Compute, Gpu, Instance
from .claim import Claim, Device
from .rule import BusyRule, holders_of

_UNLISTED = Holder(Kind.PROCESS, remark="the driver does not list this GPU's processes")


class Watch:
    """Looks at a host's GPUs with their holders: all at first, and then one at a time while they change."""

    def __init__(self, driver: Driver, rule: BusyRule, gpus: Sequence[Gpu]) -> None:
        self._driver, self._rule = driver, rule
        claims = rule.claims() if gpus else []
        self.first = mark(gpus, rule, claims)
        self._known = {claim.holder for claim in claims}

    def read(self, index: int, newcomers_only: bool = False) -> Gpu:
        """A claim from before the change cannot mean a slice that the change has made, however wide it is."""
        claims = [claim for claim in self._rule.claims() if not (newcomers_only and claim.holder in self._known)]
        gpus = [self._driver.read(index, afresh=True) if gpu.index == index else gpu for gpu in self.first]
        return next(gpu for gpu in mark(gpus, self._rule, claims) if gpu.index == index)


def mark(gpus: Sequence[Gpu], rule: BusyRule, claims: Sequence[Claim] | None = None) -> list[Gpu]:
    """Give all GPUs of a host their holders. The claims are read now unless they are given."""
    claims = rule.claims() if claims is None and gpus else claims or ()
    # Only a container's claim needs the table of the slices' nodes, which a host may lack.
    has_nodes = any("nvidia-cap" in node for claim in claims for node in claim.nodes)
    everywhere = devices_of(gpus, has_nodes)

    def marked(gpu: Gpu) -> Gpu:
        running = gpu.processes or ()
        ids = {instance.id for instance in gpu.instances}
        jobs = rule.processes(job.pid for job in running if job.instance_id not in ids)
        unlisted = [_UNLISTED] if gpu.processes is None else []
        instances = tuple(marked_instance(gpu, instance) for instance in gpu.instances)
        return replace(
            gpu, instances=instances, holders=(*jobs, *unlisted, *holders_of(_whole(gpu), everywhere, claims))
        )

    def marked_instance(gpu: Gpu, instance: Instance) -> Instance:
        running = [job for job in gpu.processes or () if job.instance_id == instance.id]
        compute = []
        for part in instance.compute:
            jobs = rule.processes(job.pid for job in running if job.compute_id == part.id)
            given = holders_of(_slice(gpu, instance, part, has_nodes), everywhere, claims)
            compute.append(replace(part, holders=(*jobs, *given)))
        ids = {part.id for part in compute}
        jobs = rule.processes(job.pid for job in running if job.compute_id not in ids)
        return replace(instance, compute=tuple(compute), holders=tuple(jobs))

    return list(map(marked, gpus))


def devices_of(gpus: Sequence[Gpu], has_nodes: bool = False) -> list[Device]:
    slices = [_slice(gpu, one, part, has_nodes) for gpu in gpus for one in gpu.instances for part in one.compute]
    return [*map(_whole, gpus), *slices]


def _whole(gpu: Gpu) -> Device:
    model = None if gpu.enabled else gpu.name
    return Device(
        "nvidia", gpu.index, (gpu.uuid,), (f"/dev/nvidia{gpu.minor}",), not gpu.enabled, model, gpu.pci_address
    )


def _slice(gpu: Gpu, instance: Instance, part: Compute, has_nodes: bool) -> Device:
    nodes = slice_nodes(gpu.minor, instance.id, part.id) if has_nodes else ()
    return Device("nvidia", gpu.index, (part.uuid,), nodes, place=(gpu.uuid, instance.id, part.id), name=instance.name)
