"""The steps, and their fixed order. Which of them a host needs is for scheduler.py and undo.py to say."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple, Sequence

from .participant import Kind, Participant
from .registry import BY_NAME, PARTICIPANTS


class Phase(str, Enum):
    PLANNING = "planning"
    FORWARD = "forward"
    BACK = "back"
    CLOSING = "closing"


class Action(str, Enum):
    """The site's are the variables that name its task files."""

    PLAN = "plan"
    BEFORE = "gpu_before_change"
    DRAIN = "drain"
    REVIEW = "review"
    EVICT = "evict"
    WAIT = "wait"
    REQUIRE_IDLE = "require_idle"
    STAGE = "stage"
    RECOVER = "recover"
    CHANGE = "change"
    REVERT = "revert"
    VACATE = "vacate"
    QUIESCE = "quiesce"
    PREPARE = "prepare"
    REBOOT = "reboot"
    REJOIN = "rejoin"
    PUT_BACK = "put_back"
    RESUME = "resume"
    RESTORE_SERVICES = "restore_services"
    SYNC = "sync"
    VERIFY = "verify"
    RELEASE = "release"
    AFTER = "gpu_after_change"
    RECORD = "record"
    SHARE = "share"


class _Rule(NamedTuple):
    title: str
    kinds: Sequence[Kind] = ()  # None of them for a step of the roll-out's own.
    file: str = ""  # The task file of a role that has none with the action's name.
    is_optional: bool = False  # A role without the file is passed over.
    is_timed: bool = True  # The others wait for jobs, or are the site's.
    is_read_back: bool = False  # A plan shows if a task of it was lost with the connection.


_STATES, _SCHEDULERS = (Kind.STATE,), (Kind.SCHEDULER,)
_RULES = {
    Action.PLAN: _Rule("Plan {}", tuple(Kind), is_read_back=True),
    Action.BEFORE: _Rule("Run gpu_before_change", file="site_tasks", is_timed=False),
    Action.DRAIN: _Rule("Drain {}", _SCHEDULERS, is_timed=False),
    Action.REVIEW: _Rule("Find the jobs in the way of {}", _STATES, "plan", is_read_back=True),
    Action.EVICT: _Rule("Evict those jobs from {}", _SCHEDULERS, is_timed=False),
    Action.WAIT: _Rule("Look again for jobs in the way of {}", _STATES, "plan", is_read_back=True),
    Action.REQUIRE_IDLE: _Rule("Make sure that no job is in the way"),
    Action.STAGE: _Rule("Stage {}", _STATES, is_optional=True),
    Action.RECOVER: _Rule("Put back what is lost"),
    Action.CHANGE: _Rule("Change {}", _STATES),
    Action.REVERT: _Rule("Revert {}", (Kind.STATE, Kind.SCHEDULER)),
    Action.VACATE: _Rule("Empty {}", _SCHEDULERS, is_optional=True, is_timed=False),
    Action.QUIESCE: _Rule("Stop the services, and make sure that every GPU is idle"),
    Action.PREPARE: _Rule("Prepare {}", _STATES, is_optional=True),
    Action.REBOOT: _Rule("Reboot"),
    Action.REJOIN: _Rule("Let {} start again", _SCHEDULERS, is_optional=True, is_timed=False),
    Action.PUT_BACK: _Rule("Put the GPUs back"),
    Action.RESUME: _Rule("Go on with {}", _STATES),
    Action.RESTORE_SERVICES: _Rule("Restore the services"),
    Action.SYNC: _Rule("Update {}", (Kind.FOLLOWER, Kind.SCHEDULER), is_read_back=True),
    Action.VERIFY: _Rule("Verify {}", tuple(Kind), "plan", is_read_back=True),
    Action.RELEASE: _Rule("Release {}", _SCHEDULERS, is_timed=False),
    Action.AFTER: _Rule("Run gpu_after_change", file="site_tasks", is_timed=False),
    Action.RECORD: _Rule("Record the change"),
    Action.SHARE: _Rule("Share the files of {}", _SCHEDULERS, is_timed=False),
}

SITE_ACTIONS = (Action.BEFORE, Action.AFTER)
_UP_TO_CHANGE = (Action.BEFORE, Action.DRAIN, Action.REVIEW, Action.EVICT, Action.WAIT, Action.REQUIRE_IDLE)
AROUND_REBOOT = (
    *(Action.VACATE, Action.QUIESCE, Action.PREPARE, Action.REBOOT),
    *(Action.REJOIN, Action.PUT_BACK, Action.RESUME, Action.RESTORE_SERVICES),
)
_ENDING = (Action.RELEASE, Action.AFTER, Action.RECORD)

# The role `rollout` has a loop for each section. The hosts of a batch wait for each other between two.
SECTIONS: dict[str, tuple[Phase, Sequence[Action]]] = {
    "plan": (Phase.PLANNING, [Action.PLAN]),
    "change": (Phase.FORWARD, [*_UP_TO_CHANGE, Action.STAGE, Action.RECOVER, Action.CHANGE]),
    "reboot": (Phase.FORWARD, AROUND_REBOOT),
    "finish": (Phase.FORWARD, [Action.SYNC, Action.VERIFY, *_ENDING]),
    "revert": (Phase.BACK, [Action.REVERT]),
    "reboot back": (Phase.BACK, AROUND_REBOOT),
    "finish back": (Phase.BACK, [Action.RECOVER, Action.SYNC, *_ENDING]),
    "share": (Phase.CLOSING, [Action.SHARE]),
}


class Step(NamedTuple):
    phase: Phase
    action: Action
    participant: Participant | None = None  # None for the site's tasks and the roll-out's own.

    @property
    def key(self) -> str:
        """The step as a variable can hold it."""
        return " ".join([self.phase.value, self.action.value, *([self.participant.name] if self.participant else [])])

    @classmethod
    def of(cls, key: str) -> Step:
        phase, action, *participant = key.split()
        return cls(Phase(phase), Action(action), BY_NAME[participant[0]] if participant else None)

    @property
    def rule(self) -> _Rule:
        return _RULES[self.action]

    @property
    def title(self) -> str:
        title = self.rule.title.format(self.participant and self.participant.subject)
        return f"{title}, going back" if self.phase is Phase.BACK and self.action is not Action.REVERT else title


def steps(section: str, participants: Sequence[Participant] = PARTICIPANTS) -> list[Step]:
    phase, actions = SECTIONS[section]
    found = []
    for action in actions:
        rule = _RULES[action]
        takers = [one for kind in rule.kinds for one in participants if one.kind is kind]
        takers = [one for one in takers if not rule.is_optional or action.value in one.task_files]
        if phase is Phase.BACK and action is not Action.SYNC:
            # The reverse of the order in which they began, which for some states was with `stage`.
            takers = sorted(takers, key=lambda one: not one.depends_on_states)[::-1]
        found += [Step(phase, action, taker) for taker in takers] if rule.kinds else [Step(phase, action)]
    return found


_ORDER = {step: place for place, step in enumerate(step for section in SECTIONS for step in steps(section))}


def is_before(first: Step, second: Step) -> bool:
    return _ORDER[first] < _ORDER[second]
