"""What became of one host's change, and the words for that."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any, TypedDict

from ...module_utils._core.run.plans import Status
from . import undo
from .change import HostChange
from .previous_layouts import as_variables
from .progress import Failure, HostProgress, Outcome
from .steps import Phase


class Closing(TypedDict):
    """For the host's history."""

    outcome: str
    reason: str | None
    covers: dict[str, list[str]]  # By address, the parts that the plans decide.


def closing(change: HostChange) -> Closing:
    covers: dict[str, list[str]] = defaultdict(list)
    for address, parts in (item for plan in change.first.states.values() for item in plan.covers.items()):
        covers[address] += parts
    reason = change.cause["summary"] if change.cause else change.unconverged.summary or None
    return Closing(outcome=_outcome(change).value, reason=reason, covers=dict(covers))


def closed(change: HostChange) -> HostProgress:
    progress, cause, read_back = change.progress, change.cause, change.read_back
    summary = _failure_in_words(change, cause) if cause else _change_in_words(change)
    return replace(
        progress,
        outcome=_outcome(change).value,
        summary=summary + (f" ({read_back['behind']})" if read_back and read_back.get("behind") else ""),
        failures=progress.failures if progress.failures_in(Phase.FORWARD) or not cause else [cause],
        previous_layouts=_previous_layouts(change),
    )


def _outcome(change: HostChange) -> Outcome:
    if change.cause:
        return Outcome.DEFERRED if change.is_deferred and not undo.is_final(change) else Outcome.FAILED
    return Outcome.DEFERRED if change.unconverged.plans else Outcome.CHANGED


def _previous_layouts(change: HostChange) -> dict[str, Any]:
    if change.read_back:
        return as_variables(change.read_back["way_back"])
    return change.first.previous_layouts if change.is_touched else {}


def _change_in_words(change: HostChange) -> str:
    first, changes = change.first, change.read_back["changes"] if change.read_back else ""
    read_back = f" (Changed: {changes})" if changes else ""
    if change.unconverged.plans:
        return change.unconverged.summary + read_back
    is_done = not change.check_mode
    if first.status is Status.BUSY:
        # What kept a host busy says nothing of what was done to it once it was free.
        told = {name for name, plan in first.states.items() if changes and plan.writes}
        rest = first.only(first.plans.keys() - told).summary_of(Status.DIFFERS, is_done)
        return "; ".join(filter(None, [f"once its jobs {'had' if is_done else 'have'} ended", changes, rest]))
    is_foreseen = not any(plan.provisional or plan.busy_gpus for plan in first.states.values())
    return first.summary_of(first.status, is_done) + ("" if is_foreseen else read_back)


def _failure_in_words(change: HostChange, cause: Failure) -> str:
    stuck = undo.keeping_out_of_service(change)
    if cause in stuck:
        is_drained = any(plan.disruptive for plan in change.first.schedulers.values())
        return cause["summary"] + (" (The node stays out of service.)" if is_drained else "")
    differences = change.read_back["differences"] if change.read_back else ""
    left = f" (Not as it was found: {differences})" if differences else ""
    if later := stuck or change.progress.failures_in(Phase.BACK):
        consequence = ", so the node stays out of service" if stuck and change.first.schedulers else ""
        return f"{cause['summary']} (Going back failed too{consequence}: {later[0]['summary']}){left}"
    if cause["is_refusal"] or change.check_mode or not change.is_touched or undo.is_final(change):
        return cause["summary"] + left
    if change.read_back is None:
        return cause["summary"] + " (The GPUs could not be read back.)"
    return cause["summary"] + (left or ("" if cause["is_undone"] else " (The host is back as it was.)"))
