"""What each kind of participant returns from its `plan` step."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from enum import Enum
from functools import lru_cache
from typing import Any, Callable, Mapping, Sequence, TypeVar

from ..base.errors import Busy, GpuError, Invalid
from ..base.host import host_path
from ..base.records import STATE_FOLDER
from ..base.values import nearly

AnyPlan = TypeVar("AnyPlan", bound="Plan")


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
    status: Status
    summary: str
    disruptive: bool = False  # No job may live through the change.
    waitable: bool = False  # It is busy only until jobs end.
    waits: bool = False  # One of its steps waits for the jobs of a busy host.
    absent: bool = False  # The participant has not been set up on this host.
    drift: Sequence[str] = ()  # What differs.
    notes: Sequence[str] = ()  # What the summary says of the host even if it is converged.
    selectors: Mapping[str, bool] = field(default_factory=dict)  # Whether each of the site's matches anything here.

    def as_result(self, error: GpuError | None = None, **own: Any) -> dict[str, Any]:
        """Make a task's result, with the keys for the participant's own steps. An error becomes the status."""
        result = {**{key.name: getattr(self, key.name) for key in fields(self)}, "status": self.status.value, **own}
        return {**result, **error_result(error)} if error else result

    @classmethod
    def read(cls: type[AnyPlan], result: Any, name: str) -> AnyPlan:
        """Read what a step has registered. Whatever is not a plan counts as broken."""
        if not isinstance(result, Mapping) or result.get("skipped"):
            return cls(Status.BROKEN, f"{name} gave no plan.")
        summary = " ".join(str(result.get("summary") or result.get("msg") or "").split())
        if result.get("unreachable"):
            return cls(Status.UNREACHABLE, summary)
        if result.get("status") not in list(Status):
            return cls(Status.BROKEN, summary or f"{name} gave a plan with the status {result.get('status')!r}.")
        known = tuple(key.name for key in fields(cls))
        if misspelt := _misspelt(tuple(result), known):
            return cls(Status.BROKEN, f"{name} gave a plan with {misspelt}.")
        given = {key: result[key] for key in known if result.get(key) is not None}
        return cls(**{**given, "status": Status(result["status"]), "summary": summary})


@dataclass(frozen=True)
class StatePlan(Plan):
    stamp: str | None = None  # The stamp of the last run that changed this host.
    writes: bool = False  # Its change leaves something to take back. A boot unit does not count.
    refusal: str | None = None  # Why the host must not be changed until the operator has seen to it.
    skips: bool = False  # The site accepts that busy GPUs are left out.

    # What is wanted.
    entries: Sequence[Any] = ()  # An approval binds them.
    covers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # By address, the parts that it decides.
    matches_nothing: bool = False  # Its entries pass over every GPU that they could have meant.
    misspelt: Sequence[str] = ()  # The variables that all but name one that is unset.

    # What the change does.
    once_done: str | None = None  # The summary in the past tense, if that is another text.
    diff: Mapping[str, str] = field(default_factory=dict)
    device_counts: Mapping[str, Mapping[str, int]] | None = None  # `before` and `after`, by profile or whole model.
    provisional: bool = False
    coming_gpus: Sequence[Mapping[str, Any]] = ()  # The keys of the facts that get a new value.
    changes_mode: bool = False
    needs_reboot: bool = False  # Known beforehand. Any state may still ask for one in its change.
    renames: bool = False  # Devices get other names, which the followers mirror.
    restores: bool = False  # An earlier run has lost something, which is put back.
    previous_layout: Sequence[Any] | None = None  # Of the GPUs that differ.
    outdates: Mapping[str, str] = field(default_factory=dict)  # By follower, the note for when it takes no part.
    busy_gpus: Sequence[int] = ()
    in_the_way: Sequence[Mapping[str, Any]] = ()  # The fewest pods whose end would free it, as holders.

    # What the host knows.
    records: Sequence[str] = ()  # Its boot records, also those of other participants.
    schedulers: Sequence[str] = ()  # Those that hand out its GPUs. Told only with a disruptive plan.
    setbacks: Mapping[str, Any] | None = None  # Of its newest changes, if they did not come through.
    interrupted_layout: Sequence[Any] | None = None  # From before a change that an earlier run did not see through.
    is_begun: bool = False  # An earlier run has begun this operation, which cannot be undone, and has not finished it.

    @property
    def followers(self) -> list[str]:
        """Those that the host has, and that only a step can update. CDI specs follow within each write."""
        return [name for name in self.records if name == "dcgm"]

    @property
    def left_services_stopped(self) -> bool:
        return "services" in self.drift

    @property
    def was_interrupted(self) -> bool:
        return "interrupted" in self.drift


class FollowerPlan(Plan):
    """It is disruptive if it stops containers."""


@dataclass(frozen=True)
class SchedulerPlan(Plan):
    held: bool = False  # We keep the host out of service.
    awaits_release: bool = False  # And nothing else differs.
    most_drained: int | None = None
    evicts: bool = False  # It wants its `evict` step, for the jobs in the way.
    shares: bool = False  # It wants its `share` step once the batches are over.


def error_result(error: GpuError) -> dict[str, Any]:
    """To a plan, what is wrong with the host is a status and no failure."""
    status = Status.INVALID if isinstance(error, Invalid) else Status.BUSY if isinstance(error, Busy) else Status.BROKEN
    return {**error.details, "status": status.value, "summary": str(error), "msg": str(error), "reason": error.reason}


def boot_records() -> list[str]:
    return sorted(path.stem for path in host_path(f"{STATE_FOLDER}/boot").glob("*.json"))


def drift_status(differences: Any) -> Status:
    return Status.DIFFERS if differences else Status.CONVERGED


def follower_plan(rehearse: Callable[[], Mapping[str, Any]], absent: bool) -> dict[str, Any]:
    """Make a plan of a follower's result in check mode."""
    plan = FollowerPlan(Status.CONVERGED, "no drift", absent=absent)
    try:
        result = rehearse()
    except GpuError as error:
        return plan.as_result(error)
    if result["actions"]:
        stops = result.get("stops_containers", False)
        plan = replace(plan, status=Status.DIFFERS, summary="; ".join(result["actions"]), disruptive=stops)
    return plan.as_result(warnings=result.get("warnings", []))


@lru_cache(maxsize=None)
def _misspelt(keys: tuple[str, ...], known: tuple[str, ...]) -> str | None:
    """A plan that a task file writes has no type checker."""
    misses = ((key, nearly(key, known, 0.85)) for key in keys if key not in known)
    return next(
        (f"the key {key!r}, in place of {meant!r}" for key, meant in misses if meant and meant not in keys), None
    )
