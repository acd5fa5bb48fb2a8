"""The GPUs that the operator has taken out of service with `gpu_exclude`."""

from __future__ import annotations

from typing import Any, Collection, Mapping, Sequence

from ..base.errors import DriverError, Invalid
from ..base.records import Record
from ..base.values import name_list
from ..run import boot_records
from .dead_gpus import DeadGpu, dead_nvidia_gpus, nvidia_cards
from .selection import AnyGpu, Identified, Selection, names_of, parse_selection

ADVICE = "To go on without it, add its PCI address or index to `gpu_exclude`."


class Exclusion:
    """`gpu in excluded` tells of a GPU that answers. The methods also account for those that are dead or gone."""

    def __init__(self, value: Any = None) -> None:
        try:
            self._selection = parse_selection(value) if name_list(value) else Selection(())
        except Invalid as error:
            raise Invalid(str(error).replace("`gpus`", "`gpu_exclude`")) from None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Exclusion:
        return cls(options.get("exclude"))

    @classmethod
    def stored(cls) -> Exclusion:
        """The exclusion for a boot job, which has no inventory."""
        return cls(boot_records.excluded())

    @property
    def names(self) -> list[str]:
        return ["all"] if self._selection.names is None else list(dict.fromkeys(self._selection.names))

    def __contains__(self, gpu: Identified) -> bool:
        return bool(self._selection.pick([gpu], optional=True))

    def in_service(self, selection: Selection, gpus: Sequence[AnyGpu], optional: bool = False) -> list[AnyGpu]:
        """Pick as the selection does, less the excluded. It may name those even if they are gone."""
        absent = set(selection.names or ()).difference(*map(names_of, gpus))
        gone = len(self.unseen(gpus))
        may_lack = len(absent) <= gone and all(not name.isdigit() or int(name) < len(gpus) + gone for name in absent)
        return [gpu for gpu in selection.pick(gpus, optional or may_lack or self._selection.is_all) if gpu not in self]

    def unseen(self, gpus: Sequence[Identified]) -> list[str]:
        """The names that mean none of these GPUs, and so may mean one that cannot be read or is gone."""
        seen = set().union(*map(names_of, gpus))
        return [name for name in dict.fromkeys(self._selection.names or ()) if name not in seen]

    def faults(self, unreadable: Collection[int], gpus: Sequence[Identified]) -> list[int]:
        """The unreadable GPUs that are not excluded. NVML tells only their indexes, and the kernel the other names."""
        spare = self.unseen(gpus)
        left = [index for index in unreadable if not self._selection.is_all and str(index) not in spare]
        named = [gpu.index for gpu in dead_nvidia_gpus(unreadable, gpus) if _names(gpu) & set(spare)] if left else []
        left = [index for index in left if index not in named]
        return left if len(left) > named.count(None) else []

    def covers(self, dead: DeadGpu, gpus: Sequence[Identified]) -> bool:
        """Whether an NVIDIA card beside these GPUs is excluded. One that NVML does not count has any spare index."""
        if dead.index is None and dead.pci_address:
            return self.may_be_missing([dead.pci_address], gpus) > 0
        return self._selection.is_all or not _names(dead).isdisjoint(self.unseen(gpus))

    def may_be_missing(self, addresses: Collection[str], gpus: Sequence[Identified]) -> int:
        """How many of the GPUs at these addresses the exclusion accounts for."""
        if self._selection.is_all:
            return len(addresses)
        spare = set(self.unseen(gpus))
        if not spare:
            return 0
        bound = set().union(*(names for names in map(_names, nvidia_cards()) if names & spare))
        named = (spare | bound).intersection(addresses)
        return len(named) + sum(name.isdigit() and int(name) < len(gpus) + len(addresses) for name in spare)

    def refuse_lost_gpus(self, gpus: Sequence[Identified], record: Record, stored: Mapping[str, Any] | None) -> None:
        """Compare the GPUs that the driver sees with those that are `stored` in a boot record."""
        recorded = stored["gpus"] if stored else []
        missing = sorted(set(recorded).difference(gpu.pci_address for gpu in gpus))
        if len(gpus) + self.may_be_missing(missing, gpus) < len(recorded):
            raise DriverError(
                f"The driver sees {len(gpus)} of the {len(recorded)} GPUs on record; missing: {', '.join(missing)}. "
                "Repair the host, or add those addresses to `gpu_exclude`. "
                f"If they were taken out for good, delete {record.path}."
            )

    def matches(self, gpus: Sequence[Identified], recorded: Collection[str] = ()) -> dict[str, bool]:
        """Say of each entry whether it names one of these GPUs, or one that is dead or gone."""
        spare = self.unseen(gpus)
        absent = set(recorded).union(*map(_names, nvidia_cards())) if spare else set()
        most = len(gpus) + sum(name.isdigit() for name in spare)
        return {
            name: name not in spare or name in absent or (name.isdigit() and int(name) < most) for name in self.names
        }

    def plan_fields(
        self,
        gpus: Sequence[Identified],
        stored: Mapping[str, Any] | None,
        selectors: Mapping[str, bool],
        has_cards: bool,
    ) -> dict[str, Any]:
        """A plan's `notes`, and its `selectors` with those of `gpu_exclude`."""
        matched = self.matches(gpus, stored["gpus"] if stored else ()) if has_cards else {}
        names = [name for name, is_here in matched.items() if is_here]
        return {
            "notes": [f"excludes GPU {', '.join(names)}"] if names else [],
            "selectors": {**selectors, **{f"`gpu_exclude` entry {name}": is_here for name, is_here in matched.items()}},
        }


def _names(gpu: DeadGpu) -> set[str]:
    return {str(name) for name in (gpu.index, gpu.pci_address, gpu.uuid) if name is not None}
