"""Store a host's slices for the next boot."""

from __future__ import annotations

from typing import Any, Mapping

from ..base.errors import GpuError, host_fault
from ..gpus.exclusion import Exclusion
from ..nvidia.driver import read_gpus
from ..run import interrupted
from ..run.parts import MIG
from ..run.runs import Run
from .boot import UNIT, boot_content
from .converge import apply_layout
from .goals import deciding_entries
from .layout import parse_layout


def apply_and_persist(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `mig_layout`."""
    result = apply_layout(options, check_mode)
    if not options["persist"]:
        return result
    try:
        stored = persist({**options, "state": "present"}, check_mode)
    except (GpuError, OSError) as error:
        fault = host_fault(error)
        fault.details.update({"changed": result["changed"], "previous_layout": result["previous_layout"]})
        fault.details["is_unstored"] = True
        raise fault from None
    warnings = [*result["warnings"], *stored.get("warnings", ())]
    return {**result, "changed": result["changed"] or stored["changed"], "warnings": warnings, "persisted": True}


def persist(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `mig_boot`."""
    run, excluded = Run.of(options), Exclusion.of(options)
    content = None
    with run.changing_host(check_mode):
        if options["state"] == "present":
            entries = parse_layout(options["layout"])
            gpus, stored = read_gpus(excluded), UNIT.record.read()
            excluded.refuse_lost_gpus(gpus, UNIT.record, stored)
            covered = [gpu.index for gpu, _entry in deciding_entries(entries if gpus else [], gpus, excluded)]
            # In a revert the layout lists the GPUs that were stored before, and no other is to stay.
            content = boot_content(gpus, covered, None if run.is_reverting else stored, run, excluded)
            if content and stored and run.is_reverting:
                content["layout"] = [_unless_unfinished(entry, stored) for entry in content["layout"]]
        return UNIT.converge(content, options["shipped"], excluded.names, check_mode)


def _unless_unfinished(entry: dict[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """The entry to store. A GPU that is not restored yet keeps its old one, unless a reboot is to restore its mode."""
    is_unrestored = MIG in interrupted.gpus().get(entry["gpus"][0], {}).get("parts", {})
    earlier = (one for one in stored["layout"] if one["gpus"] == entry["gpus"] and one.keys() == entry.keys())
    return next(earlier, entry) if is_unrestored else entry
