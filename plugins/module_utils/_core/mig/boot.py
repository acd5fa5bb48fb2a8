"""The unit that restores the layout at boot, and what is stored for it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Collection, Mapping, Sequence

from ..base.units import DEFAULT_UNITS, WORK_UNITS
from ..gpus.exclusion import Exclusion
from ..nvidia.model import Gpu
from ..run import boot_records
from ..run.boot import BootUnit
from ..run.parts import MIG
from ..run.runs import Run
from .layout import describe_layout

UNIT = BootUnit(
    name="mig",
    record=boot_records.MIG,
    description="Restore the MIG layout",
    after=("nvidia-persistenced.service", "nvidia-fabricmanager.service"),
    before=(*WORK_UNITS, "nvidia-cdi-refresh.service", "nvidia-gpu-reset.target", *DEFAULT_UNITS),
)


def boot_content(
    gpus: Sequence[Gpu], covered: Collection[int], stored: Mapping[str, Any] | None, run: Run, excluded: Exclusion
) -> dict[str, Any] | None:
    """Record the live state, never a wish, of the covered GPUs and of those that were recorded before.

    A pending mode counts as reached, since the boot that reads this brings it about.
    """
    models = stored["models"] if stored else {}
    known = boot_records.mig_addresses(stored)
    kept = [
        replace(gpu, enabled=gpu.pending)
        for gpu in gpus
        if gpu.supported
        and gpu not in excluded
        and run.may_store(gpu.pci_address, MIG)
        and (gpu.index in covered or (gpu.pci_address in known and gpu.is_model_of(models)))
    ]
    if not kept:
        return None
    addresses, models = [gpu.pci_address for gpu in gpus], {gpu.pci_address: gpu.name for gpu in kept}
    return {"gpus": addresses, "models": models, "layout": describe_layout(kept)}
