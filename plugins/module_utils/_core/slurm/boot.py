"""The unit that lists the devices for Slurm once they are back, and before slurmd starts."""

from __future__ import annotations

from ..run.boot import BootUnit
from .boot_job import RECORD

UNIT = BootUnit(
    name="slurm",
    record=RECORD,
    description="Match Slurm's gres.conf to the GPU device files",
    before=("slurmd.service",),
    after=("slicewise-mig.service", "slicewise-amd.service"),
)
