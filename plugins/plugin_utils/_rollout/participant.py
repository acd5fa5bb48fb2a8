"""What the roll-out knows of a participant."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any, Mapping

from ...module_utils._core.base.values import clean, switch

# What the playbooks teardown, plan, rebalance, rollback and selftest set when they import apply.
TEARDOWN = "_gpu_teardown"
PLAN_ONLY = "_gpu_plan_only"
REBALANCE = "_gpu_rebalance"
ROLLBACK = "_gpu_rollback"
SELFTEST = "_gpu_selftest"
# The stamp that a pass of rebalance leaves on a host begins with this.
PASS_MARK = "rebalance, "


class Kind(Enum):
    STATE = "what the devices are"
    FOLLOWER = "mirrors the devices"
    SCHEDULER = "gives devices to jobs"


@dataclass(frozen=True)
class Participant:
    name: str
    kind: Kind
    role: str
    # A state takes part where this is set, the others where it is true. Without one it takes part everywhere.
    variable: str | None = None
    # The variable that takes a state's previous layout.
    way_back: str | None = None
    # Even switched off, it follows a change of devices on a host that has its boot record.
    follows_record: bool = False
    # A state that a reset of the GPUs undoes. It is set again after the others have changed, also on the way back.
    is_volatile: bool = False
    # A state that only its own playbook switches on. The other states then stay as they are.
    is_alone: bool = False

    @property
    def plan_variable(self) -> str:
        """Where its `plan` step leaves the plan."""
        return f"_gpu_plan_{self.name}"

    def is_switched_on(self, variables: Mapping[str, Any]) -> bool:
        if self.variable is None:
            return True
        if self.kind is Kind.STATE:
            if self.is_alone or SELFTEST in variables:
                return self.is_alone and self.variable in variables
            if self.stays_out_of_rollback(variables):
                return False
            if self.variable in variables or clean(variables.get(self.way_back or "") or ""):
                return True
            return switch(variables, TEARDOWN) and not self.is_volatile
        return switch(variables, self.variable)

    def stays_out_of_rollback(self, variables: Mapping[str, Any]) -> bool:
        """Going back must not apply what has been added to the inventory since."""
        return ROLLBACK in variables and self.way_back not in variables["_gpu_ways_back"]

    def is_named(self, role: str) -> bool:
        """A play with `collections` gives roles by their short names."""
        return role in (self.role, self.role.rpartition(".")[2])
