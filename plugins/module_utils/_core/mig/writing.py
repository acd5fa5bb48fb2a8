"""What surrounds the writes of a change of slices: the records, the followers and the settings."""

from __future__ import annotations

from contextlib import contextmanager, suppress
from typing import Any, Callable, Collection, Iterator, Mapping, Sequence

from ..base.errors import GpuError
from ..gpus.exclusion import Exclusion
from ..nvidia.driver import Driver
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml
from ..run import boot_records, history, interrupted
from ..run.parts import MIG
from ..run.runs import Run
from ..settings.keeping import keeping_settings
from ..settings.planner import VOLATILE
from . import original
from .coverage import decided
from .host_plan import HostPlan
from .planner import Plan
from .states import mig_states, nvidia_states


@contextmanager
def writing(
    nvml: Nvml,
    gpus: Sequence[Gpu],
    plans: Sequence[Plan],
    announce: Callable[[str], None],
    run: Run,
    excluded: Exclusion,
    persists: bool,
) -> Iterator[list[str]]:
    """`gpus` may change, if only in their names, and `plans` say how. The list gets warnings."""
    from .followers import following  # Not for a converged host.

    earlier, named = interrupted.gpus(), [plan.after for plan in plans]
    plans = [plan for plan in plans if plan.steps]
    switching = [plan.before for plan in plans if plan.before.enabled != plan.after.enabled]
    entries = {}
    for gpu in (plan.before for plan in plans):
        settings = original.readable_settings(nvml, gpu) if gpu in switching or gpu.pci_address in earlier else None
        entries[gpu.pci_address] = original.entry_for(run, gpu, settings, VOLATILE if gpu in switching else ())
    warnings = [] if run.is_rollout or persists else _boot_warnings(gpus)
    before = mig_states(_as_it_was(run, gpu, earlier.get(gpu.pci_address)) for gpu in gpus)
    with history.recording(run, before, lambda: nvidia_states(nvml, before)):
        interrupted.store(run, entries)
        try:
            with following([*gpus, *named], run, excluded) as stale, keeping_settings(
                nvml, switching, announce
            ) as lost:
                yield warnings
            warnings += [*stale, *lost]
        finally:
            with suppress(GpuError, OSError):
                _drop_what_is_back(run, nvml, [plan.before for plan in plans])


def drop_converged(run: Run, host: HostPlan, unfinished: Collection[int]) -> None:
    """Forget the former slices of each GPU that has its layout. One that was only given a mode keeps them."""
    reached = {*decided(host), *(plan.before.pci_address for plan in host.plans)}
    finished = (gpu.pci_address for gpu in host.gpus if gpu.index not in unfinished)
    interrupted.drop(run, {address: [MIG] for address in finished if address in reached})


def _as_it_was(run: Run, gpu: Gpu, entry: Mapping[str, Any] | None) -> Gpu:
    """The GPU with the slices that a reboot of ours took, so that a rollback does not leave it empty."""
    slices = original.unrestored(run, gpu, None, entry).get(MIG) if entry and entry.get("for_reboot") else None
    with suppress(GpuError):
        plan = original.plan_restore(slices, gpu.keeping(lambda _holder: False)) if slices else None
        return plan.after if plan and plan.steps and not plan.provisional else gpu
    return gpu


def _drop_what_is_back(run: Run, nvml: Nvml, gpus: Sequence[Gpu]) -> None:
    entries = interrupted.gpus()
    for gpu in (gpu for gpu in gpus if gpu.pci_address in entries):
        parts = entries[gpu.pci_address]["parts"]
        now = Driver(nvml).read(gpu.index) if MIG in parts else Driver(nvml).identify(gpu.index)
        settings = original.readable_settings(nvml, now) if parts.keys() - {MIG} else None
        back = [key for key in parts if key != MIG and settings and settings.requested(key) in (None, parts[key])]
        if MIG in parts and not original.plan_restore(parts[MIG], now).steps:
            back.append(MIG)
        interrupted.drop(run, {gpu.pci_address: back})


def _boot_warnings(gpus: Sequence[Gpu]) -> list[str]:
    addresses = boot_records.mig_addresses(boot_records.MIG.read())
    labels = ", ".join(gpu.label for gpu in gpus if gpu.pci_address in addresses)
    advice = "Give mig_layout `persist: true`, run the module mig_boot afterwards, or use the role mig."
    return [f"The next boot undoes this on {labels}, since the boot unit has other slices. {advice}"] if labels else []
