"""The fixed order of steps. Which of them a host needs is for its turn to say."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple, Sequence

from .participant import Kind, Participant
from .registry import BY_NAME


class Phase(str, Enum):
    SURVEY = "survey"
    FORWARD = "forward"
    BACK = "back"
    CLOSING = "closing"


class Action(str, Enum):
    """Most are the name of a task file. The site's are the variables that name its files."""

    PLAN = "plan"
    DRAIN = "drain"
    REVIEW = "review"  # The `plan` of a state, to tell a scheduler that evicts which jobs are in the way now.
    EVICT = "evict"
    REPLAN = "replan"  # The `plan` of a state that was busy, once the host is drained.
    ADMIT = "admit"  # The roll-out's own: no state changes while another is still busy.
    PREPARE = "prepare"  # A state asks for what the next boot brings about, so that one reboot serves all.
    CHANGE = "change"
    SYNC = "sync"
    REVERT = "revert"
    RELEASE = "release"
    SETTLE = "settle"  # The roll-out's own: the GPUs are read back, and the history gets the outcome.
    SHARE = "share"
    BEFORE = "gpu_before_change"
    AFTER = "gpu_after_change"


SITE_ACTIONS = (Action.BEFORE, Action.AFTER)

_ALL = (Kind.STATE, Kind.FOLLOWER, Kind.SCHEDULER)
_CONSUMERS = (Kind.FOLLOWER, Kind.SCHEDULER)
_SCHEDULERS = (Kind.SCHEDULER,)
_ORDER: dict[Phase, Sequence[tuple[Action, Sequence[Kind]]]] = {
    Phase.SURVEY: [(Action.PLAN, _ALL)],
    Phase.FORWARD: [
        (Action.BEFORE, ()),
        (Action.DRAIN, _SCHEDULERS),
        (Action.REVIEW, (Kind.STATE,)),
        (Action.EVICT, _SCHEDULERS),
        (Action.REPLAN, (Kind.STATE,)),
        (Action.ADMIT, ()),
        (Action.PREPARE, (Kind.STATE,)),
        (Action.CHANGE, (Kind.STATE,)),
        (Action.SYNC, _CONSUMERS),
        (Action.PLAN, _ALL),
        (Action.RELEASE, _SCHEDULERS),
        (Action.AFTER, ()),
        (Action.SETTLE, ()),
    ],
    Phase.BACK: [
        (Action.REVERT, (Kind.STATE, Kind.SCHEDULER)),
        (Action.SYNC, _CONSUMERS),
        (Action.RELEASE, _SCHEDULERS),
        (Action.AFTER, ()),
        (Action.SETTLE, ()),
    ],
    Phase.CLOSING: [(Action.SHARE, _SCHEDULERS)],
}


class Step(NamedTuple):
    phase: Phase
    action: Action
    participant: Participant | None = None  # None for the site's tasks and the roll-out's own.

    @property
    def name(self) -> str:
        return " ".join([self.phase.value, self.action.value, *([self.participant.name] if self.participant else [])])

    @classmethod
    def named(cls, name: str) -> Step:
        phase, action, *participant = name.split()
        return cls(Phase(phase), Action(action), BY_NAME[participant[0]] if participant else None)


def steps(phase: Phase, participants: Sequence[Participant]) -> list[Step]:
    found = []
    for action, kinds in _ORDER[phase]:
        if not kinds:
            found.append(Step(phase, action))
        takers = [participant for kind in kinds for participant in participants if participant.kind is kind]
        if action is Action.REVERT:
            takers = sorted(takers, key=lambda taker: not taker.is_volatile)[::-1]
        found += [Step(phase, action, taker) for taker in takers]
    return found
