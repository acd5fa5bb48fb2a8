"""The GPUs that the operator has taken out of service. A module or a boot job sets them once, for all that it runs."""

from __future__ import annotations

import re
from typing import Any, Collection, Sequence

from .errors import Invalid
from .host import host_path, read_text
from .records import Record
from .selection import AnyGpu, Identified, Selection, names_of, parse_selection
from .values import name_list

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
    return left if left and len(left) > sum(not names.isdisjoint(spare) for names in _nvidia_cards()) else []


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
    cards = host_path("/proc/driver/nvidia/gpus").glob("*/information")
    return [{card.parent.name, *re.findall(r"GPU-[0-9a-f-]+", read_text(card) or "")} for card in cards]


def in_service(selection: Selection, gpus: Sequence[AnyGpu], optional: bool = False) -> list[AnyGpu]:
    """Pick as the selection does, less the excluded. It may name those even if they are gone."""
    absent = set(selection.names or ()).difference(*map(names_of, gpus))
    gone = len(unseen(gpus))
    is_excused = len(absent) <= gone and all(not name.isdigit() or int(name) < len(gpus) + gone for name in absent)
    return [gpu for gpu in selection.pick(gpus, optional or is_excused or _excluded.is_all) if not is_excluded(gpu)]
