"""Store a host's slices for the next boot."""

from __future__ import annotations

from typing import Any, Mapping

from ..nvidia.driver import read_gpus
from ..run import interrupted, runs
from ..run.parts import MIG
from .boot import UNIT, boot_content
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
            # On the way back the layout lists the GPUs that were stored before, and no other is to stay.
            content = boot_content(gpus, covered, None if runs.is_going_back() else stored)
            if content and stored and runs.is_going_back():
                content["layout"] = [_unless_unfinished(entry, stored) for entry in content["layout"]]
        return UNIT.converge(content, options["shipped"], check_mode)


def _unless_unfinished(entry: dict[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """A GPU that is not back yet keeps its stored entry, unless a reboot is to bring back its mode."""
    is_owed = MIG in interrupted.gpus().get(entry["gpus"][0], {}).get("parts", {})
    earlier = (one for one in stored["layout"] if one["gpus"] == entry["gpus"] and one.keys() == entry.keys())
    return next(earlier, entry) if is_owed else entry
