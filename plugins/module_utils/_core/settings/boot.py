"""The unit that restores the settings at boot, and what is stored for it."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ..base.units import WORK_UNITS
from ..nvidia.model import Gpu
from ..run import boot_records
from ..run.boot import BootUnit
from ..run.runs import Run
from .model import ECC, KEYS, PERSISTENCE
from .planner import SettingsPlan, is_off_default

UNIT = BootUnit(
    name="settings",
    record=boot_records.SETTINGS,
    description="Restore the settings of the NVIDIA GPUs",
    # The daemon sets persistence as it starts, and a change of the MIG mode can reset a GPU.
    after=("nvidia-persistenced.service", "slicewise-mig.service"),
    before=WORK_UNITS,
)


def boot_content(
    gpus: Sequence[Gpu], plan: SettingsPlan, kept: Mapping[str, Any] | None, run: Run
) -> dict[str, Any] | None:
    """The boot record for a plan that is in force, laid over the record to be `kept`. The card keeps ECC itself."""
    kept = kept or {"settings": {}, "models": {}}
    stored = {
        gpu.pci_address: kept["settings"][gpu.pci_address]
        for gpu in gpus
        if gpu.pci_address in kept["settings"] and gpu.is_model_of(kept["models"])
    }
    for now in plan.found:
        values = {**stored.pop(now.gpu.pci_address, {}), **plan.wanted[now.gpu.index]}
        if dropped := [key for key in values if not run.may_store(now.gpu.pci_address, key)]:
            values = {key: value for key, value in values.items() if key not in dropped}
            # Persistence may have been stored only for their sake.
            values = {} if values.keys() == {PERSISTENCE} and PERSISTENCE not in plan.wanted[now.gpu.index] else values
        if now.persistence and any(is_off_default(now, key, value) for key, value in values.items()):
            values.setdefault(PERSISTENCE, True)  # Whatever turns it on may come after us at boot.
        if lasting := {key: values[key] for key in KEYS if key in values and key != ECC}:
            stored[now.gpu.pci_address] = lasting
    models = {gpu.pci_address: gpu.name for gpu in gpus if gpu.pci_address in stored}
    return {"gpus": [gpu.pci_address for gpu in gpus], "models": models, "settings": stored} if stored else None
