"""The result that every participant's `plan` step returns."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any, Callable, Mapping, Sequence

from ..base.errors import Busy, GpuError, Invalid
from ..base.host import host_path
from ..base.records import STATE_FOLDER


class Status(str, Enum):
    """Worst first."""

    INVALID = "invalid"
    UNREACHABLE = "unreachable"
    BROKEN = "broken"
    BUSY = "busy"
    DIFFERS = "differs"
    CONVERGED = "converged"


@dataclass(frozen=True)
class Plan:
    """Only the status and the summary are required."""

    status: Status
    summary: str
    disruptive: bool = False  # No job may live through the change.
    waitable: bool = False  # It is busy only until jobs end.
    waits: bool = False  # The site wants a busy host waited for.
    skips: bool = False  # The site accepts that busy GPUs are left out.
    absent: bool = False  # The participant has not been set up on this host.
    drift: Sequence[str] = ()  # What differs. `services` means that a killed run left some stopped.
    records: Sequence[str] = ()  # The boot records on the host, also those of other participants.
    notes: Sequence[str] = ()  # What the summary says of the host even if it is converged.
    selectors: Mapping[str, bool] = field(default_factory=dict)  # Whether each of the site's matches anything here.
    refusal: str | None = None  # Why the host must not be changed until the operator has seen to it.
    stamp: str | None = None  # The last that any run had left on the host.

    # Of a state.
    entries: Sequence[Any] = ()  # What is wanted. An approval binds it.
    covers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # By address, the parts that it decides.
    schedulers: Sequence[str] = ()  # Those that hand out the host's GPUs. Told only with a disruptive plan.
    misspelt: Sequence[str] = ()  # The variables that all but name one that is unset.
    busy_gpus: Sequence[int] = ()
    matches_nothing: bool = False  # Its entries pass over every GPU that they could have meant.
    setbacks: Mapping[str, Any] | None = None  # Of the newest changes, if they did not come through.
    restores: bool = False  # It puts back what an earlier run has lost.
    previous_layout: Sequence[Any] | None = None  # Of the GPUs that differ.
    interrupted_layout: Sequence[Any] | None = None  # From before a change that an earlier run did not see through.
    coming_gpus: Sequence[Mapping[str, Any]] = ()  # The keys of the facts that the change gives a new value.
    diff: Mapping[str, str] = field(default_factory=dict)
    provisional: bool = False
    prepares: bool = False  # It wants its `prepare` step.
    renames: bool = False  # Devices get other names, which the followers mirror.
    in_the_way: Sequence[Mapping[str, Any]] = ()  # The fewest pods whose end would free it, as holders.
    outdates: Mapping[str, str] = field(default_factory=dict)  # By follower, the note for when it takes no part.

    # Of a scheduler.
    held: bool = False  # We keep the host out of service.
    awaits_release: bool = False  # And nothing else differs.
    most_drained: int | None = None
    spares_jobs: bool = False  # Its drain only keeps new jobs away. The others run on, and `vacate` guards a reboot.
    evicts: bool = False  # It wants its `evict` step, for the jobs in the way.
    shares: bool = False  # It wants its `share` step once the batches are over.

    @classmethod
    def read(cls, result: Any, name: str) -> Plan:
        """Read what a step has registered. Whatever is not a plan counts as broken."""
        if not isinstance(result, Mapping) or result.get("skipped"):
            return cls(Status.BROKEN, f"{name} gave no plan.")
        summary = " ".join(str(result.get("summary") or result.get("msg") or "").split())
        if result.get("unreachable"):
            return cls(Status.UNREACHABLE, summary)
        if result.get("status") not in list(Status):
            return cls(Status.BROKEN, summary or f"{name} gave a plan with the status {result.get('status')!r}.")
        given = {key.name: result[key.name] for key in fields(cls) if result.get(key.name) is not None}
        return cls(**{**given, "status": Status(result["status"]), "summary": summary})


def refusal(error: GpuError) -> dict[str, Any]:
    """To a plan, what is wrong with the host is a status and no failure."""
    status = Status.INVALID if isinstance(error, Invalid) else Status.BUSY if isinstance(error, Busy) else Status.BROKEN
    return {"status": status.value, "summary": str(error), "msg": str(error), "reason": error.reason}


def boot_records() -> list[str]:
    return sorted(path.stem for path in host_path(f"{STATE_FOLDER}/boot").glob("*.json"))


def drift_status(differences: Any) -> str:
    return (Status.DIFFERS if differences else Status.CONVERGED).value


def rehearsed(rehearse: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    """Make a plan of a follower's result in check mode."""
    try:
        result = rehearse()
    except GpuError as error:
        return refusal(error)
    return {
        "status": drift_status(result["actions"]),
        "summary": "; ".join(result["actions"]) or "no drift",
        "disruptive": result.get("stops_containers", False),
        "warnings": result.get("warnings", []),
    }
