"""Which slice of a plan gets which name. Nothing here touches a host."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping, Sequence, Tuple

from ..base.holder import Kind
from ..nvidia.model import Gpu, Instance, Want

Arrangement = Sequence[Tuple[Want, int]]  # Each with its start.


def moved_names(gpu: Gpu, names: Mapping[str, Want], arrangement: Arrangement) -> int | None:
    """How many names would leave their slice for another. None if one may not."""
    placed = {(want, want.profile.id, start) for want, start in arrangement}
    leaving = [one for one in gpu.instances if one.name and (names.get(one.name), *one.place) not in placed]
    if any(_holds_its_name(instance, is_wanted=instance.name in names) for instance in leaving):
        return None
    return sum(instance.name in names for instance in leaving)


def with_wanted_names(
    names: Mapping[str, Want], arrangement: Arrangement, instances: Sequence[Instance]
) -> list[Instance]:
    """A name stays where it is. A new one takes the slice of a name that goes, or else an idle one."""
    wants = {start: want for want, start in arrangement}
    given = {one.start: one.name for one in instances if one.name and names.get(one.name) == wants[one.start]}
    for name in (name for name in names if name not in given.values()):
        spare = [one for one in instances if one.start not in given and wants[one.start] == names[name]]
        given[min(spare, key=lambda one: (not one.name, bool(one.all_holders), one.start)).start] = name
    return [replace(instance, name=given.get(instance.start)) for instance in instances]


def contested(gpus: Sequence[Gpu], planned: Sequence[Gpu]) -> list[tuple[Gpu, Instance, Gpu]]:
    """The busy slices whose name another GPU would take: each with its own GPU, and with the taker."""
    takers = {instance.name: gpu for gpu in planned for instance in gpu.instances if instance.name}
    return [
        (gpu, instance, takers[instance.name])
        for gpu in gpus
        for instance in gpu.instances
        if instance.name in takers and takers[instance.name].index != gpu.index and instance.all_holders
    ]


def _holds_its_name(instance: Instance, is_wanted: bool) -> bool:
    """A busy slice may be renamed, since no other then answers to its name. `protect` may rest on that name."""
    holders = instance.all_holders
    is_protected = any(
        one.kind is Kind.PROTECT and str(one.id).lower() == str(instance.name).lower() for one in holders
    )
    return is_protected or (is_wanted and bool(holders))
