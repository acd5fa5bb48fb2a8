"""The unit that writes the CDI spec once the slices are back, and before any engine starts."""

from __future__ import annotations

from ..base.units import WORK_UNITS
from ..run.boot import BootUnit
from .boot_job import RECORD

UNIT = BootUnit(
    name="containers",
    record=RECORD,
    description="Write the CDI spec of the NVIDIA GPUs",
    after=("nvidia-persistenced.service", "slicewise-mig.service"),
    # Never after the refresh: toolkit 1.19.0 orders that unit after multi-user.target, which would close a cycle.
    before=(*WORK_UNITS, "nvidia-cdi-refresh.service"),
)
