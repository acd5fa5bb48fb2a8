"""The unit that restores the settings at boot, and what is stored for it."""

from __future__ import annotations

from typing import Any, Sequence

from ..boot import BootUnit
from ..mig.model import Gpu
from ..units import WORK_UNITS
from .boot_job import RECORD
from .model import ECC, KEYS, PERSISTENCE
from .planner import SettingsPlan, is_off_default

UNIT = BootUnit(
    name="settings",
    record=RECORD,
    description="Restore the settings of the NVIDIA GPUs",
    # The daemon sets persistence as it starts, and a change of the MIG mode can reset a GPU.
    after=("nvidia-persistenced.service", "slicewise-mig.service"),
    before=WORK_UNITS,
)


def boot_content(gpus: Sequence[Gpu], plan: SettingsPlan) -> dict[str, Any] | None:
    """For a plan that is in force. The card keeps ECC itself."""
    stored = {}
    for now in plan.found:
        values = dict(plan.wanted[now.gpu.index])
        if now.persistence and any(is_off_default(now, key, value) for key, value in values.items()):
            values.setdefault(PERSISTENCE, True)  # Whatever turns it on may come after us at boot.
        if kept := {key: values[key] for key in KEYS if key in values and key != ECC}:
            stored[now.gpu.pci_address] = kept
    return {"gpus": [gpu.pci_address for gpu in gpus], "settings": stored} if stored else None
