"""The driver writes that lead from one state of a GPU to another. Undoing is the same walk, backwards."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

from ..base.holder import Holder
from ..nvidia.model import Compute, Gpu, Instance

ENABLE = "enable_mig"
DISABLE = "disable_mig"
CANCEL = "cancel_pending_mode"
DESTROY_COMPUTE = "destroy_compute_instance"
DESTROY_INSTANCE = "destroy_gpu_instance"
CREATE_INSTANCE = "create_gpu_instance"
CREATE_COMPUTE = "create_compute_instance"


@dataclass(frozen=True)
class Step:
    action: str
    gpu: Gpu
    instance: Instance | None = None
    compute: Compute | None = None

    @property
    def disturbs(self) -> tuple[Holder, ...]:
        """The holders that would lose a device by it."""
        if self.instance is None:
            return () if self.action == CANCEL else self.gpu.all_holders
        if self.action == DESTROY_INSTANCE:
            return self.instance.all_holders
        return self.instance.holders + self.compute.holders if self.compute and self.action == DESTROY_COMPUTE else ()

    def as_dict(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"action": self.action, "gpu": self.gpu.index}
        if self.instance:
            profile = self.instance.profile
            entry["profile"] = profile.compute_name(self.compute.slices) if self.compute else profile.name
            entry["start"] = self.instance.start
        return entry

    def __str__(self) -> str:
        entry = self.as_dict()
        verb = self.action.replace("_", " ").replace("gpu", "GPU").replace("mig", "MIG")
        what = f" {entry['profile']} at {entry['start']}" if self.instance else ""
        return f"{verb}{what} on {self.gpu.label}"


def steps_between(before: Gpu, after: Gpu) -> tuple[Step, ...]:
    steps = []
    if after.pending and not before.enabled:
        steps.append(Step(ENABLE, before))
    elif after.pending == before.enabled != before.pending:
        steps.append(Step(CANCEL, before))

    old = {instance.place: instance for instance in before.instances}
    new = {instance.place: instance for instance in after.instances}
    creations = []
    for place, instance in old.items():
        surplus, missing = _difference(instance.compute, new[place].compute if place in new else ())
        steps += [Step(DESTROY_COMPUTE, before, instance, compute) for compute in surplus]
        creations += [Step(CREATE_COMPUTE, before, instance, compute) for compute in missing]
    steps += [Step(DESTROY_INSTANCE, before, instance) for place, instance in old.items() if place not in new]
    for place, instance in new.items():
        if place not in old:
            creations.append(Step(CREATE_INSTANCE, before, instance))
            creations += [Step(CREATE_COMPUTE, before, instance, compute) for compute in instance.compute]
    steps += creations

    if before.enabled and not after.pending:
        steps.append(Step(DISABLE, before))
    return tuple(steps)


def _difference(present: Sequence[Compute], wanted: Sequence[Compute]) -> tuple[list[Compute], list[Compute]]:
    """Pair equal compute instances, the very same ones first, and return what is left of each side."""
    surplus = [compute for compute in present if compute not in wanted]
    missing = []
    for compute in wanted:
        if compute not in present:
            twins = [
                other for other in surplus if (other.profile_id, other.start) == (compute.profile_id, compute.start)
            ]
            if twins and compute.id is not None:
                surplus.remove(twins[0])
            else:
                missing.append(compute)
    return surplus, missing
