"""The decisions within a turn: which steps are due, what each is told, and what became of the host."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any, Mapping, TypedDict

from ...module_utils._core.run.plans import Plan, Status
from .cast import DOOR
from .finding import Finding
from .participant import Kind, Participant
from .registry import FIRST, PARTICIPANTS
from .steps import Action, Phase, Step, steps
from .turn import Failure, Outcome, Turn, failure_of
from .way_back import as_variables

_FORWARD = steps(Phase.FORWARD, PARTICIPANTS)
_LAST_PLAN = [step for step in _FORWARD if step.action is Action.PLAN][-1]
READ_BACK = "_gpu_read_back"
_UNPLANNED = Plan(Status.CONVERGED, "")


class Brief(TypedDict):
    """What a participant's task file finds in `_gpu_step`."""

    name: str  # The same on all hosts that take the step together.
    plan: Mapping[str, Any]  # Its own plan from before the change, with every key that it gave.
    disruptive: bool  # Of the whole host.
    devices_will_change: bool
    coming_gpus: list[Mapping[str, Any]]
    in_the_way: list[Mapping[str, Any]]
    before_reboot: list[str]  # The roles whose `vacate` a state must run before it reboots the host.
    wave: int
    is_guest: bool  # Another participant's role was called, so this one's own parameters are not in scope.
    site_file: str | None
    going_back: bool
    failed_in: str | None  # Its own step that failed, if that is why the host goes back.
    earlier_layout: Any  # What to go back to in place of the previous layout, after a run that was interrupted.
    stuck: str | None  # Why `release` must keep the host out of service.
    closing: dict[str, Any] | None  # For `settle`: the `outcome`, its `reason`, and what the plans `covers`.
    turn: dict[str, Any] | None  # For the modules that change the host, so that they know this run from another.


class Course:
    """A host's turn, with its plans as they stand now."""

    def __init__(self, host: Mapping[str, Any]) -> None:
        self.turn = Turn.read(host)
        self.first = self.turn.found
        self.latest = Finding.read(self.turn.members, host)
        self.door = host.get(DOOR)
        self.check_mode = bool(host.get("ansible_check_mode"))
        closed = host.get(READ_BACK) or {}
        # What the host has found at the end of this turn.
        self.read_back = closed if "way_back" in closed and closed["turn_id"] == self.turn.id else None

    def route(self, phase: Phase) -> list[Step]:
        """The steps to offer the host. Ansible keeps hosts in step only while their routes are equal."""
        if phase is Phase.BACK and not self._goes_back():
            return [step for step in [Step(phase, Action.SETTLE)] if self.is_due(step)]
        taking_part = [one for one in PARTICIPANTS if one.name in (*self.turn.members, *self.turn.bystanders)]
        # A scheduler takes a whole batch in one call, so all its hosts get the longest route.
        is_longest = any(one.kind is Kind.SCHEDULER for one in taking_part)
        longest = [
            one for one in PARTICIPANTS if one in taking_part or not (one.kind is Kind.SCHEDULER or one.is_alone)
        ]
        route = steps(phase, longest if is_longest else taking_part)
        route = [step for step in route if self._is_asked_for(step)]
        if phase is Phase.SURVEY and self.door is None:
            return [step for step in route if step.participant is not FIRST]  # The playbook has planned that one.
        usual = [step for step in route if step.participant and step.action is not Action.REPLAN]
        return [step for step in route if is_longest or step in usual or self._is_needed(step)]

    def is_due(self, step: Step) -> bool:
        if step.phase is Phase.SURVEY:
            return step.participant is not None and step.participant.name in self.turn.members
        if step.phase is Phase.BACK:
            return self._is_due_on_way_back(step)
        if step.phase is Phase.CLOSING:
            return step.participant is not None and self.latest.plans.get(step.participant.name, _UNPLANNED).shares
        is_past_plans = _FORWARD.index(step) > _FORWARD.index(_LAST_PLAN)
        return not (self.cause() if is_past_plans else self.turn.failures) and self._is_needed(step)

    def brief(self, step: Step) -> Brief:
        cause = self.cause() if step.phase is Phase.BACK else None
        failed = Step.named(cause["step"]) if cause else None
        is_own = failed is not None and failed.participant is step.participant and failed.action is not Action.PLAN
        coming = self.latest.of_kind(Kind.STATE) if step.phase is Phase.SURVEY else []
        stuck = self._stuck()
        return Brief(
            name=step.name,
            plan=self.turn.first_plans.get(step.participant.name, {}) if step.participant else {},
            disruptive=any(plan.disruptive for plan in self.first.plans.values()),
            devices_will_change=any(plan.disruptive for plan in coming),
            coming_gpus=[gpu for plan in coming for gpu in plan.coming_gpus],
            in_the_way=self.latest.in_the_way,
            before_reboot=[one.role for one in PARTICIPANTS if self._plan(one).spares_jobs],
            wave=self.turn.wave,
            is_guest=step.participant is not None and self.door not in (None, step.participant.name),
            site_file=self.turn.site_files.get(step.action.value),
            going_back=step.phase is Phase.BACK,
            failed_in=failed.action.value if failed and is_own else None,
            earlier_layout=self._earlier_layout(step.participant) if step.participant else None,
            stuck=stuck[0]["summary"] if stuck else None,
            closing=self._closing() if step.action is Action.SETTLE else None,
            turn=self._turn_option(step),
        )

    def cause(self) -> Failure | None:
        """Why the host did not come through. Where no step failed, the second plans decide."""
        if failures := self.turn.failures_in(Phase.FORWARD):
            return failures[0]
        unmet = self._unmet()
        if not unmet.plans or (unmet.status is Status.BUSY and not unmet.summary_of(Status.DIFFERS)):
            return None
        status = Status.DIFFERS if unmet.status is Status.BUSY else unmet.status
        summary = f"Still short of its layout after the change: {unmet.summary_of(status)}"
        return failure_of(_LAST_PLAN, {"msg": summary})

    def closed(self) -> Turn:
        cause, outcome = self.cause(), self._outcome()
        changes = self.read_back["changes"] if self.read_back else ""
        if cause is not None:
            summary = self._account(cause)
        elif outcome is Outcome.DEFERRED:
            summary = self._unmet().summary + (f" (Changed: {changes})" if changes else "")
        elif self.first.status is Status.BUSY:
            # What kept a host busy says nothing of what was done to it once it was free.
            rest = {name: plan for name, plan in self.first.plans.items() if not (changes and self.first.writes(name))}
            parts = ["once its jobs had ended", changes, Finding(rest).summary_of(Status.DIFFERS)]
            summary = "; ".join(filter(None, parts))
        else:
            is_foreseen = not any(plan.provisional or plan.busy_gpus for plan in self.first.plans.values())
            summary = self.first.summary + ("" if is_foreseen or not changes else f" (Changed: {changes})")
        if self.read_back and self.read_back.get("behind"):
            summary += f" ({self.read_back['behind']})"
        failures = self.turn.failures if self.turn.failures_in(Phase.FORWARD) or not cause else [cause]
        return replace(self.turn, outcome=outcome.value, summary=summary, failures=failures, way_back=self._way_back())

    def _outcome(self) -> Outcome:
        if cause := self.cause():
            return Outcome.DEFERRED if self._is_unharmed(cause) else Outcome.FAILED
        return Outcome.DEFERRED if self._unmet().plans else Outcome.CHANGED

    def _way_back(self) -> dict[str, Any]:
        if self.read_back:
            return as_variables(self.read_back["way_back"])
        return self.first.way_back if any(map(self._has_touched, PARTICIPANTS)) else {}

    def _closing(self) -> dict[str, Any]:
        cause = self.cause()
        covers: dict[str, list[str]] = defaultdict(list)
        for address, parts in (item for plan in self.first.plans.values() for item in plan.covers.items()):
            covers[address] += parts
        reason = cause["summary"] if cause else self._unmet().summary if self._unmet().plans else None
        return {"outcome": self._outcome().value, "reason": reason, "covers": dict(covers)}

    def _turn_option(self, step: Step) -> dict[str, Any] | None:
        if step.phase is Phase.SURVEY or not (step.participant or step.action is Action.SETTLE):
            return None
        seen = next((plan.stamp for plan in self.first.plans.values() if plan.stamp is not None), None)
        return {
            "seen": seen,
            "patience": self.turn.task_seconds,
            "going_back": step.phase is Phase.BACK,
        }

    def _has_record(self) -> bool:
        """Whether the host's history has a change to close: this turn's, or an interrupted one.

        After a failure it also hears of a turn that writes to no GPU, so that a pass need not keep away any longer.
        """
        plans = self.first.plans.items()
        return not self.check_mode and any(
            self.first.writes(name) or "interrupted" in one.drift or one.setbacks for name, one in plans
        )

    def _is_needed(self, step: Step) -> bool:
        """Whether a step on the way forward has work on this host."""
        participant = step.participant
        if step.action is Action.ADMIT:
            return not self.check_mode and bool(self.first.blocked.plans)
        if step.action is Action.SETTLE:
            return self._has_record()
        if participant is None:
            return step.action.value in self.turn.site_files
        if participant.name not in (*self.turn.members, *self.turn.bystanders):
            return False
        if self.check_mode and not self._can_rehearse(step, participant):
            return False
        plan = self._plan(participant)
        follows_devices = participant.kind is Kind.FOLLOWER and self.first.outdates_followers
        return {
            Action.DRAIN: plan.disruptive,
            Action.REVIEW: plan.disruptive and not self.check_mode,
            Action.EVICT: plan.disruptive,
            Action.REPLAN: participant.name in self.first.blocked.plans and not self.check_mode,
            Action.PREPARE: plan.prepares and not self.check_mode,
            Action.CHANGE: plan.status is not Status.CONVERGED or self.first.writes(participant.name),
            Action.SYNC: plan.status is not Status.CONVERGED or follows_devices,
            Action.PLAN: participant.name in self.turn.members,
            Action.RELEASE: plan.disruptive or plan.held,
        }[step.action]

    def _is_asked_for(self, step: Step) -> bool:
        """Few hosts have these steps, and passing over one costs time."""
        if step.action in (Action.REVIEW, Action.EVICT):
            return any(plan.evicts for plan in self.first.of_kind(Kind.SCHEDULER))
        return step.action is not Action.PREPARE or bool(step.participant and step.participant.is_volatile)

    def _can_rehearse(self, step: Step, participant: Participant) -> bool:
        """Check mode drains nothing, so the first plan is all that can be said of a node with jobs."""
        needs_drain = self.first.status is Status.BUSY and bool(self.first.of_kind(Kind.SCHEDULER))
        return step.action is not Action.PLAN and participant.kind is not Kind.SCHEDULER and not needs_drain

    def _goes_back(self) -> bool:
        cause = self.cause()
        if any(failure["is_overtaken"] for failure in self.turn.failures):
            return False
        return cause is not None and Step.named(cause["step"]).action not in (
            Action.RELEASE,
            Action.AFTER,
            Action.SETTLE,
        )

    def _is_due_on_way_back(self, step: Step) -> bool:
        cause, participant = self.cause(), step.participant
        if cause is None or any(failure["is_overtaken"] for failure in self.turn.failures):
            return False
        if any(failure["is_hung"] for failure in self.turn.failures) and step.action is not Action.RELEASE:
            return False
        if step.action is Action.SETTLE:
            is_untouched = self._is_unharmed(cause) and not any(map(self._has_touched, PARTICIPANTS))
            return self._is_needed(step) and not is_untouched and Step.named(cause["step"]).action is not Action.SETTLE
        if not self._goes_back():
            return False
        if participant is None:
            return self._is_needed(step) and self._is_unharmed(cause)
        if self.check_mode:
            return False
        scheduler_failed = any(_kind(failure) is Kind.SCHEDULER for failure in self.turn.failures_in(Phase.BACK))
        if participant.kind is Kind.STATE:
            refused = Step.named(cause["step"])
            if cause["is_refusal"] and refused.action is Action.CHANGE and self._has_passed(participant):
                return False  # A job on one vendor's GPUs is no reason to undo the other's.
            # A scheduler that could not let go may have jobs on the new devices.
            return self._has_touched(participant) and not scheduler_failed
        if participant.kind is Kind.FOLLOWER:
            is_concerned = self._is_needed(Step(Phase.FORWARD, Action.SYNC, participant))
            return is_concerned and any(map(self._has_touched, PARTICIPANTS))
        drain = Step(Phase.FORWARD, Action.DRAIN, participant)
        plan = self._plan(participant)
        if cause["step"] == drain.name:
            return step.action is Action.RELEASE and (cause["is_refusal"] or plan.spares_jobs)
        if not ((plan.disruptive or plan.held) and self._has_reached(drain)):
            return False
        if step.action is Action.REVERT:
            has_synced = self._has_reached(Step(Phase.FORWARD, Action.SYNC, participant))
            return has_synced and (plan.disruptive or plan.spares_jobs)
        return step.action is Action.RELEASE or not scheduler_failed

    def _is_unharmed(self, cause: Failure) -> bool:
        return cause["is_refusal"] and len(self.turn.failures) == 1

    def _has_reached(self, step: Step) -> bool:
        cause = self.cause()
        return cause is None or _FORWARD.index(step) <= _FORWARD.index(Step.named(cause["step"]))

    def _has_touched(self, participant: Participant) -> bool:
        """Whether this is a state that the change may have left otherwise than it was found."""
        if not self.first.writes(participant.name):
            return bool(self._earlier_layout(participant))
        # Whatever resets the GPUs takes a volatile state with it.
        first = Step(Phase.FORWARD, Action.PREPARE if participant.is_volatile else Action.CHANGE, participant)
        return self._has_reached(first)

    def _earlier_layout(self, participant: Participant) -> Any:
        """A killed run may have left a node held, on devices that its scheduler now refuses."""
        cause = self.cause()
        failed = Step.named(cause["step"]) if cause else None
        plan = self._plan(failed.participant) if failed and failed.participant else _UNPLANNED
        is_refused = failed is not None and failed.action is Action.SYNC and plan.spares_jobs and plan.held
        return self._plan(participant).interrupted_layout if is_refused else None

    def _has_passed(self, participant: Participant) -> bool:
        """Whether its change was over before the host failed."""
        return self._has_reached(_FORWARD[_FORWARD.index(Step(Phase.FORWARD, Action.CHANGE, participant)) + 1])

    def _stuck(self) -> list[Failure]:
        """A follower that stays stale is no reason to keep jobs away from devices that their scheduler knows."""
        failures = self.turn.failures_in(Phase.BACK)
        hung = [failure for failure in self.turn.failures_in(Phase.FORWARD) if failure["is_hung"]]
        return hung + [failure for failure in failures if _kind(failure) in (Kind.STATE, Kind.SCHEDULER)]

    def _unmet(self) -> Finding:
        plans = {} if self.check_mode else self.latest.plans
        return Finding(
            {
                name: plan
                for name, plan in plans.items()
                if plan.status is not Status.CONVERGED and not plan.awaits_release
            }
        )

    def _account(self, cause: Failure) -> str:
        if cause["is_hung"]:
            is_drained = any(plan.disruptive for plan in self.first.of_kind(Kind.SCHEDULER))
            return cause["summary"] + (" (The node stays out of service.)" if is_drained else "")
        differences = self.read_back["differences"] if self.read_back else ""
        left = f" (Not as it was found: {differences})" if differences else ""
        later = self._stuck() or self.turn.failures_in(Phase.BACK)
        if later:
            is_held = self._stuck() and self.first.of_kind(Kind.SCHEDULER)
            consequence = ", so the node stays out of service" if is_held else ""
            return f"{cause['summary']} (Going back failed too{consequence}: {later[0]['summary']}){left}"
        if cause["is_refusal"] or self.check_mode or not any(map(self._has_touched, PARTICIPANTS)):
            return cause["summary"] + left
        if self.read_back is None:
            return cause["summary"] + " (The GPUs could not be read back.)"
        return cause["summary"] + (left or ("" if cause["is_undone"] else " (The host is back as it was.)"))

    def _plan(self, participant: Participant) -> Plan:
        return self.first.plans.get(participant.name, _UNPLANNED)


def _kind(failure: Failure) -> Kind | None:
    participant = Step.named(failure["step"]).participant
    return participant.kind if participant else None
