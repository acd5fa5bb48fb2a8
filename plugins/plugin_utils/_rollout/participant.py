"""What the roll-out knows of a participant."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path

from ...module_utils._core.run.plans import FollowerPlan, SchedulerPlan, StatePlan

_ROLES = Path(__file__).resolve().parents[3] / "roles"


class Kind(Enum):
    """Each has the type of its plan."""

    STATE = StatePlan  # What the devices are.
    FOLLOWER = FollowerPlan  # Mirrors the devices.
    SCHEDULER = SchedulerPlan  # Gives devices to jobs.


@dataclass(frozen=True)
class Participant:
    name: str
    kind: Kind
    role: str  # Of this collection.
    subject: str  # For the names of its steps.
    variable: str | None = None  # A state takes part where this is set, and the others where it is true.
    override: str | None = None  # The variable that takes a state's previous layout.

    @property
    def plan_variable(self) -> str:
        """Where its `plan` step leaves the plan."""
        return f"_gpu_plan_{self.name}"

    @property
    def full_role(self) -> str:
        return f"slicewise.gpu.{self.role}"

    @cached_property
    def task_files(self) -> frozenset[str]:
        """A role takes an optional step by having its file."""
        return frozenset(path.stem for path in (_ROLES / self.role / "tasks").glob("*.yml"))

    @property
    def depends_on_states(self) -> bool:
        """Whether another state's change can undo this one's."""
        return "stage" in self.task_files
