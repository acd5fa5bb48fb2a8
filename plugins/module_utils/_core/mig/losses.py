"""Compare the GPUs with what they had before a write, a reboot or a selftest that did not finish."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Collection, Mapping, Sequence

from ..base.errors import Busy, GpuError
from ..gpus.exclusion import Exclusion
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml
from ..run import interrupted
from ..run.parts import AMD, MIG, Parts
from ..run.runs import Run
from .planner import Plan

_WORDS = {MIG: "slices", AMD: "compute mode"}


@dataclass
class Losses:
    """What is to be put back on one host."""

    parts: dict[str, Parts] = field(default_factory=dict)  # By address.
    labels: dict[str, str] = field(default_factory=dict)
    resolved: dict[str, list[str]] = field(default_factory=dict)  # On record, and back or somebody else's by now.
    plans: list[Plan] = field(default_factory=list)
    busy: dict[int, Busy] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def changes_devices(self) -> bool:
        return any(not parts.keys().isdisjoint((MIG, AMD, "compute_mode")) for parts in self.parts.values())

    def in_words(self) -> str:
        return ", the ".join(
            f"{' and '.join(_WORDS.get(key, key) for key in parts)} of {self.labels[address]}"
            for address, parts in self.parts.items()
        )

    def add(self, address: str, label: str, due: Parts, examined: Collection[str]) -> None:
        self.resolved[address] = [key for key in examined if key not in due]
        if due:
            self.parts[address], self.labels[address] = due, label


def find_losses(
    nvml: Nvml | None, gpus: Sequence[Gpu], run: Run, excluded: Exclusion, decided: Collection[str] = ()
) -> Losses:
    """Find what is to be restored. A layout is about to decide the `decided` GPUs. A revert sees only its own run's."""
    found, entries = Losses(), interrupted.gpus()
    if run.is_reverting:
        entries = {address: entry for address, entry in entries.items() if entry["run"] == run.id}
    for gpu in gpus:
        if nvml and gpu.pci_address in entries and gpu not in excluded:
            _compare(found, run, nvml, gpu, entries[gpu.pci_address], gpu.pci_address in decided)
    if any(AMD in entry["parts"] for entry in entries.values()):
        _compare_amd(found, entries, run, excluded)
    return found


def _compare(found: Losses, run: Run, nvml: Nvml, gpu: Gpu, entry: Mapping[str, Any], is_decided: bool) -> None:
    from . import original  # A host compiles what it imports, and a converged one has no such record.

    settings = original.readable_settings(nvml, gpu)
    parts = original.unrestored(run, gpu, settings, entry)
    examined = entry["parts"].keys() - ({MIG} if is_decided else set())
    if examined - parts.keys() and not original.is_void(entry):
        found.notes.append(f"keeps what somebody has given {gpu.label} since a run was interrupted")
    due = {key: value for key, value in parts.items() if key != MIG and settings and settings.requested(key) != value}
    if MIG in parts and not is_decided:
        try:
            plan = original.plan_restore(parts[MIG], gpu)
            plan = replace(plan, after=original.with_free_names(plan.after))
            if plan.steps or not plan.after.names.items() <= gpu.names.items():
                due[MIG] = parts[MIG]
                found.plans.append(plan)
        except GpuError as error:
            due[MIG] = parts[MIG]
            found.busy.update({gpu.index: error} if isinstance(error, Busy) else {})
    if gpu.enabled and MIG not in due:
        due.pop("compute_mode", None)  # Under MIG there is none.
    found.add(gpu.pci_address, gpu.label, due, examined)


def _compare_amd(found: Losses, entries: Mapping[str, Mapping[str, Any]], run: Run, excluded: Exclusion) -> None:
    from ..amd.driver import snapshot
    from ..amd.model import WHOLE
    from . import original

    for card in (card for card in snapshot() if card.pci_address in entries and card not in excluded):
        entry = entries[card.pci_address]
        is_ours = entry["run"] == run.id or card.compute == WHOLE  # As a boot leaves it.
        is_due = is_ours and not original.is_void(entry) and card.compute != entry["parts"].get(AMD)
        found.add(card.pci_address, card.label, entry["parts"] if is_due else {}, [AMD])
