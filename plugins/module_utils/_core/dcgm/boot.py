"""The unit that restores the groups and health watches once the host engine has started."""

from __future__ import annotations

from ..run.boot import BootUnit
from .boot_job import RECORD
from .dcgmi import ENGINE_UNIT

UNIT = BootUnit(
    name="dcgm",
    record=RECORD,
    description="Restore DCGM's groups and health watches",
    after=(ENGINE_UNIT,),
    before=(),
)
