"""At boot, make the slices' device files, and point a static gres.conf at them."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from ..base import slurm_conf as conf
from ..base.errors import DriverError, GpuError
from ..base.host import host_path
from ..base.records import Record
from ..gpus.exclusion import Exclusion
from ..run.boot_job import wait_for
from . import devices, gres
from .gres_file import GresFile, with_lines
from .inventory import live_gpus

RECORD = Record("boot/slurm", version=1)


def main(record: Mapping[str, Any]) -> None:
    style, folder = devices.Style(**record["style"]), host_path(record["config_dir"])

    excluded = Exclusion.stored()

    def list_devices() -> None:
        gpus = live_gpus(excluded)
        if not gpus:
            raise DriverError("The driver sees no GPU.")
        _install(gpus, gres.typed_devices(gpus, record["types"], style.autodetect), style, folder)

    try:
        wait_for(list_devices)
    except GpuError:
        # The old lines could name other devices by now. With none, Slurm drains the node and says why.
        _install([], [], style, folder)
        raise


def _install(gpus: Sequence[gres.Facts], offered: Sequence[gres.Device], style: devices.Style, folder: Path) -> None:
    devices.make_files(offered, style)
    if style.central:
        return
    file = GresFile(folder)
    lines = file.wanted(devices.listing(gpus, offered, style, "auto")).lines or []
    # slurmd does not start with two lines for a device, so ours stay out of a file that the site has put back.
    if lines != file.own(style.node) and not file.site_gpus(style.node):
        conf.write(file.path, with_lines(file.text, {style.node: lines}))
