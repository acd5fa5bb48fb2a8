"""What ties an apply to the plan that was approved: a digest of each host's wanted layout."""

from __future__ import annotations

import hashlib
import json
from typing import Any, Mapping

from ..module_utils._core.errors import Invalid
from ..module_utils._core.values import shown

ARTIFACT = "gpu_plan_digests"

# Of a host in any other state, the plan showed nothing that could be approved.
_PLANNED = ("converged", "differs", "busy")


class Approval:
    """The digests that a run was given. Without any it refuses no host, unless a plan is required."""

    def __init__(self, variables: Mapping[str, Any], is_required: bool) -> None:
        is_apply = not variables.get("_gpu_plan_only") and not variables.get("_mig_teardown")
        self._binds = is_apply and (is_required or ARTIFACT in variables)
        self._digests = variables.get(ARTIFACT, {})
        if self._binds and not isinstance(self._digests, Mapping):
            raise Invalid(f"`{ARTIFACT}` must be the mapping that plan published, not {shown(self._digests)}.")

    def refusal(self, name: str, host: Mapping[str, Any], status: str) -> str | None:
        """Say why a host may not be changed, if the approval does not cover it."""
        if not self._binds or status not in _PLANNED:
            return None
        if name not in self._digests:
            return "The approved plan does not cover this host. Plan and approve again."
        if self._digests[name] != _digest(host):
            return "The wanted layout is no longer the one that was planned. Plan and approve again."
        return None


def plan_digests(findings: Mapping[str, Mapping[str, str]], hostvars: Mapping[str, Any]) -> dict[str, Any]:
    """Return what plan publishes for a later apply."""
    return {ARTIFACT: {name: _digest(hostvars[name]) for name in findings if findings[name]["status"] in _PLANNED}}


def _digest(host: Mapping[str, Any]) -> str:
    wanted = {part: host.get(f"_gpu_plan_{part}", {}).get("entries", []) for part in ("mig", "amd")}
    return hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()
