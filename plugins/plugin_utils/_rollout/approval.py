"""What ties an apply to the plan that was approved: a digest of each host's wanted layout."""

from __future__ import annotations

import hashlib
import json
from typing import Any, Mapping

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.values import shown, switch
from ...module_utils._core.run.plans import Status
from .host_plans import HostPlans
from .policy import Policy

ARTIFACT = "gpu_plan_digests"

# Of a host in any other state, the plan showed nothing that could be approved.
_PLANNED = (Status.CONVERGED, Status.DIFFERS, Status.BUSY)


class Approval:
    """The digests that a run was given. Without any it refuses no host, unless a plan is required."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        is_required = switch(variables, "gpu_require_plan")
        self._binds = Policy.of(variables).needs_approval and (is_required or ARTIFACT in variables)
        self._digests = variables.get(ARTIFACT, {})
        if self._binds and not isinstance(self._digests, Mapping):
            raise Invalid(f"`{ARTIFACT}` must be the mapping that plan published, not {shown(self._digests)}.")

    def refusal(self, name: str, found: HostPlans) -> str | None:
        """Say why a host may not be changed, if the approval does not cover it."""
        if not self._binds or found.status not in _PLANNED:
            return None
        if name not in self._digests:
            return "The approved plan does not cover this host. Plan and approve again."
        if self._digests[name] != _digest(found):
            return "The wanted layout is no longer the one that was planned. Plan and approve again."
        return None


def plan_digests(hosts: Mapping[str, HostPlans]) -> dict[str, Any]:
    """Return what plan publishes for a later apply."""
    return {ARTIFACT: {name: _digest(found) for name, found in hosts.items() if found.status in _PLANNED}}


def _digest(found: HostPlans) -> str:
    # The digest does not depend on whether AMD's role takes part.
    wanted = {"amd": [], **{name: list(plan.entries) for name, plan in found.states.items()}}
    return hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()
