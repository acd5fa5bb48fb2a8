"""What each playbook may do. It names its policy in `_gpu_policy`. A role that is called alone has apply's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Callable, Mapping

from ...module_utils._core.base.values import clean

VARIABLE = "_gpu_policy"
IN_SITE_TASKS = "_rollout_in_site_tasks"


class Layouts(str, Enum):
    """Where the states get what is wanted of them."""

    INVENTORY = "inventory"
    PASS = "pass"  # Those that rebalance has planned.
    HISTORY = "history"  # Those from before an earlier run.
    WHOLE = "whole"  # No slices, and no boot unit.
    NONE = "none"  # The states take no part.


def _every_host(variables: Mapping[str, Any]) -> Any:
    return _named_hosts(variables) or "all"


def _named_hosts(variables: Mapping[str, Any]) -> Any:
    hosts = variables.get("gpu_hosts")
    return hosts if hosts and clean(str(hosts)) else None


def _chosen_hosts(name: str) -> Callable[[Mapping[str, Any]], Any]:
    """An earlier play has left its choice on localhost."""
    return lambda variables: variables["localhost"].get(name, {}).get("hosts")


@dataclass(frozen=True)
class Policy:
    name: str  # As a host's history has it.
    hosts: Callable[[Mapping[str, Any]], Any] = _every_host  # Gives a pattern or names.
    layouts: Layouts = Layouts.INVENTORY
    operation: str | None = None  # A state of this playbook alone. It is carried out once, and not planned again.

    may_change: bool = True
    may_change_mode: bool = True
    may_wait: bool = True
    may_evict: bool = True
    reboot_switch: str | None = "mig_allow_reboot"  # The variable that allows a reboot. Without one, nothing does.
    reservation: str | None = None  # The label under which a scheduler may book a busy host for later.

    needs_approval: bool = False  # The digests of a plan bind it.
    unattended: bool = False  # The next run comes soon, so it takes small batches and a deferred host is no failure.
    goes_back: bool = True  # Otherwise a host stays out of service once its operation has failed.
    runs_site_tasks: bool = True
    describes: bool = False  # The states' plans also list the GPUs and the writes.
    plans_consumers: bool = True  # The followers and the schedulers take part.
    plans_ahead: bool = True  # They plan for the devices that the states will leave.

    @classmethod
    def of(cls, variables: Mapping[str, Any]) -> Policy:
        policy = POLICIES[variables.get(VARIABLE, "apply")]
        if IN_SITE_TASKS not in variables:
            return policy
        # A role that the site's tasks call does its usual work, and must not call them again.
        return replace(replace(_APPLY, name=policy.name) if policy.operation else policy, runs_site_tasks=False)


_APPLY = Policy("apply", reservation="apply", needs_approval=True)
_REBALANCE = Policy(
    "rebalance",
    _chosen_hosts("_gpu_pass"),
    Layouts.PASS,
    may_change_mode=False,
    may_wait=False,
    may_evict=False,
    reboot_switch=None,
    unattended=True,
)
_SELFTEST = Policy(
    "selftest", _chosen_hosts("_gpu_selftest"), Layouts.NONE, "selftest", may_evict=False, reboot_switch=None
)

POLICIES = {
    "apply": _APPLY,
    "plan": replace(_APPLY, may_change=False, needs_approval=False),
    "teardown": Policy("teardown", _named_hosts, Layouts.WHOLE, reservation="teardown"),
    "rollback": Policy("rollback", _chosen_hosts("_gpu_rollback"), Layouts.HISTORY, needs_approval=True),
    "maintain": Policy(
        "maintain",
        _named_hosts,
        Layouts.NONE,
        "maintenance",
        reboot_switch="gpu_maintenance_reboot",
        reservation="maintain",
        goes_back=False,
    ),
    "rebalance": _REBALANCE,
    "selftest": _SELFTEST,
    # These only read: a host before a pass or a selftest, and the fleet for `capacity` and `report`.
    "before rebalance": replace(_APPLY, may_change=False, reservation=None, describes=True),
    "before selftest": replace(_SELFTEST, may_change=False, plans_ahead=False),
    "read": replace(_APPLY, may_change=False, plans_consumers=False),
    "report": replace(_APPLY, may_change=False, plans_consumers=False, describes=True),
}
