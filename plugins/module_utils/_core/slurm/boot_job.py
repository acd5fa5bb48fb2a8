"""At boot, make the slices' device files, and point a static gres.conf at them."""

from __future__ import annotations

from typing import Any, Mapping

from ..boot_job import wait_for
from ..errors import DriverError, GpuError
from ..host import host_path
from ..records import Record
from . import devices, gres
from .inventory import live_gpus

RECORD = Record("boot/slurm", version=1)


def main(record: Mapping[str, Any]) -> None:
    style, folder = devices.Style(**record["style"]), host_path(record["config_dir"])

    def list_devices() -> None:
        gpus = live_gpus()
        if not gpus:
            raise DriverError("The driver sees no GPU.")
        devices.install(gres.typed_devices(gpus, record["types"], style.autodetect), style, folder)

    try:
        wait_for(list_devices)
    except GpuError:
        # The old lines could name other devices by now. With none, Slurm drains the node and says why.
        devices.install([], style, folder)
        raise
