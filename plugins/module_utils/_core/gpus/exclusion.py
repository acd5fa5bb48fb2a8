"""The GPUs that the operator has taken out of service. A module or a boot job sets them once, for all that it runs."""

from __future__ import annotations

from typing import Any, Collection, Sequence

from ..base.errors import Invalid
from ..base.records import Record
from ..base.values import name_list
from .dead_gpus import DeadGpu, dead_nvidia_gpus, nvidia_cards
from .selection import AnyGpu, Identified, Selection, names_of, parse_selection

# For the boot jobs, which have no inventory.
RECORD = Record("excluded", version=1)
ADVICE = "To go on without it, add its PCI address or index to `gpu_exclude`."

_excluded = Selection(())


def exclude(value: Any) -> None:
    global _excluded
    try:
        _excluded = parse_selection(value) if name_list(value) else Selection(())
    except Invalid as error:
        raise Invalid(str(error).replace("`gpus`", "`gpu_exclude`")) from None


def excluded_names() -> list[str]:
    return ["all"] if _excluded.names is None else list(dict.fromkeys(_excluded.names))


def is_excluded(gpu: Identified) -> bool:
    return bool(_excluded.pick([gpu], optional=True))


def unseen(gpus: Sequence[Identified]) -> list[str]:
    """The names that mean none of these GPUs, and so may mean one that cannot be read or is gone."""
    seen = set().union(*map(names_of, gpus))
    return [name for name in dict.fromkeys(_excluded.names or ()) if name not in seen]


def unexcused(unreadable: Collection[int], gpus: Sequence[Identified]) -> list[int]:
    """Leave out the excluded. NVML tells only a dead GPU's index, and the kernel module its other names."""
    spare = unseen(gpus)
    left = [index for index in unreadable if not _excluded.is_all and str(index) not in spare]
    named = [gpu.index for gpu in dead_nvidia_gpus(unreadable, gpus) if _names(gpu) & set(spare)] if left else []
    left = [index for index in left if index not in named]
    return left if len(left) > named.count(None) else []


def covers(dead: DeadGpu, gpus: Sequence[Identified]) -> bool:
    """Whether an NVIDIA card beside these GPUs is excluded. One that NVML does not count has any index left over."""
    if dead.index is None and dead.pci_address:
        return may_be_missing([dead.pci_address], gpus) > 0
    return _excluded.is_all or not _names(dead).isdisjoint(unseen(gpus))


def may_be_missing(addresses: Collection[str], gpus: Sequence[Identified]) -> int:
    """How many of the GPUs at these addresses the exclusion accounts for."""
    if _excluded.is_all:
        return len(addresses)
    spare = set(unseen(gpus))
    if not spare:
        return 0
    bound = set().union(*(names for names in _nvidia_cards() if names & spare))
    named = (spare | bound).intersection(addresses)
    return len(named) + sum(name.isdigit() and int(name) < len(gpus) + len(addresses) for name in spare)


def matches(gpus: Sequence[Identified], recorded: Collection[str] = ()) -> dict[str, bool]:
    """Say of each entry whether it names one of these GPUs, or one that is dead or gone."""
    spare = unseen(gpus)
    absent = set(recorded).union(*_nvidia_cards()) if spare else set()
    most = len(gpus) + sum(name.isdigit() for name in spare)
    return {
        name: name not in spare or name in absent or (name.isdigit() and int(name) < most) for name in excluded_names()
    }


def _nvidia_cards() -> list[set[str]]:
    """The address and the UUID of each card that the kernel module has, dead or not."""
    return list(map(_names, nvidia_cards()))


def _names(gpu: DeadGpu) -> set[str]:
    return {str(name) for name in (gpu.index, gpu.pci_address, gpu.uuid) if name is not None}


def in_service(selection: Selection, gpus: Sequence[AnyGpu], optional: bool = False) -> list[AnyGpu]:
    """Pick as the selection does, less the excluded. It may name those even if they are gone."""
    absent = set(selection.names or ()).difference(*map(names_of, gpus))
    gone = len(unseen(gpus))
    is_excused = len(absent) <= gone and all(not name.isdigit() or int(name) < len(gpus) + gone for name in absent)
    return [gpu for gpu in selection.pick(gpus, optional or is_excused or _excluded.is_all) if not is_excluded(gpu)]
