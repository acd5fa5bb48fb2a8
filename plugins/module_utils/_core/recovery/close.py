"""The end of a run's change on a host: read the GPUs back, and say what differs from how the run found them."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Mapping

from ..amd import cdi as amd_cdi
from ..base.errors import GpuError
from ..gpus.exclusion import Exclusion
from ..mig.followers import renewals
from ..mig.losses import Losses, find_losses
from ..nvidia.driver import Driver
from ..nvidia.nvml import optional_session
from ..run import followers, history, interrupted
from ..run.parts import Parts, layouts
from ..run.runs import Run
from .states import all_states


def close(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `gpu_history` with an `outcome`."""
    run, excluded = Run.of(options), Exclusion.of(options)
    with run.changing_host():
        warnings = followers.catch_up({**renewals(excluded), followers.AMD_CDI: amd_cdi.renew})
        past = history.History(run)
        states = all_states(past.addresses_to_close())
        is_through = options["outcome"] == history.CHANGED
        finished = options["covers"] if is_through else {}
        change = past.close(options["outcome"], options["reason"], states, finished)
        interrupted.drop(run, finished)
        losses = _losses(run, excluded)
        kept = {} if is_through else interrupted.for_maintenance()
        interrupted.drop(run, {address: parts for address, parts in losses.resolved.items() if address not in kept})
        interrupted.store(run, {}, keep_before=not is_through)
    # From the driver, since the history keeps what each write read back.
    now = {
        address: {**gpu, "after": states[address]["parts"] if address in states else {}}
        for address, gpu in change["gpus"].items()
    }
    changed: dict[str, Parts] = {address: history.changed_parts(gpu) for address, gpu in change["gpus"].items()}
    lost = f"lost the {losses.in_words()}" if losses.parts else ""
    return {
        "changed": True,
        "changes": history.in_words(change["gpus"]),
        "differences": "; ".join(filter(None, (history.in_words(now), lost))),
        "behind": " ".join(warnings),
        "way_back": layouts(changed),
        "warnings": warnings,
    }


def _losses(run: Run, excluded: Exclusion) -> Losses:
    entries = interrupted.gpus()
    if entries:
        with suppress(GpuError), optional_session() as nvml:
            return find_losses(nvml, Driver(nvml).readable() if nvml else [], run, excluded)
    # They cannot be read, so they are not known to be back.
    return Losses({address: entry["parts"] for address, entry in entries.items()}, {one: one for one in entries})
