"""At boot, point a static gres.conf at the device files that the slices have now."""

from __future__ import annotations

from typing import Any, Mapping

from ..boot import BootUnit, wait_for
from ..errors import DriverError
from ..host import host_path
from . import devices, gres
from .inventory import live_gpus

UNIT = BootUnit(
    name="slurm",
    description="Match Slurm's gres.conf to the GPU device files",
    before=("slurmd.service",),
    after=("slicewise-mig.service", "slicewise-amd.service"),
)


def main(record: Mapping[str, Any]) -> None:
    style = devices.Style(**record["style"])

    def list_devices() -> None:
        found = gres.typed_devices(live_gpus(), record["types"], style.autodetect)
        if not found:
            raise DriverError("The driver shows no device for Slurm.")
        devices.install(found, style, host_path(record["config_dir"]))

    wait_for(list_devices)
