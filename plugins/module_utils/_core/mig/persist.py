"""Store a host's slices for the next boot."""

from __future__ import annotations

from typing import Any, Mapping

from .. import runs
from .boot import UNIT, boot_content
from .driver import read_gpus
from .goals import deciding_entries
from .layout import parse_layout


def persist(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `mig_boot`."""
    content = None
    with runs.changing_host(check_mode):
        if options["state"] == "present":
            entries = parse_layout(options["layout"])
            gpus, stored = read_gpus(), UNIT.record.read()
            UNIT.refuse_lost_gpus(gpus, stored)
            covered = [gpu.index for gpu, _entry in deciding_entries(entries if gpus else [], gpus)]
            content = boot_content(gpus, covered, stored)
        return UNIT.converge(content, options["shipped"], check_mode)
