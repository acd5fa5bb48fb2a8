"""What the fleet role's tasks found on each host."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from ._fleet_facts import Entry
from ._rollout.host_plans import HostPlans
from ._rollout.progress import first_plans


class Reading(NamedTuple):
    host: str
    status: str
    summary: str
    gpus: Sequence[Entry]
    mig_plan: Mapping[str, Any]
    amd_plan: Mapping[str, Any]
    settings_plan: Mapping[str, Any]
    dead_gpus: Sequence[Entry] = ()
    last_change: Mapping[str, Any] | None = None
    host_plans: HostPlans | None = None  # None if the host was not read.

    @property
    def plans(self) -> tuple[Mapping[str, Any], ...]:
        return self.mig_plan, self.amd_plan, self.settings_plan

    @property
    def on_demand(self) -> Mapping[str, Sequence[str]]:
        """The profiles of each GPU that follows demand, by PCI address."""
        return self.mig_plan.get("on_demand", {})


def read_fleet(variables: Mapping[str, Any]) -> list[Reading]:
    # Ansible evaluates a host's variables one by one as they are read, so the site's own cannot fail here.
    return [reading(host, variables["hostvars"][host]) for host in variables["ansible_play_hosts_all"]]


def reading(host: str, variables: Mapping[str, Any]) -> Reading:
    """Use only what this run registered: `ansible_facts` may come from a cache."""
    result = variables.get("_fleet_facts") or {}
    dead, last_change = result.get("dead_gpus", []), result.get("last_change")
    if "gpus" not in result.get("ansible_facts", {}):
        status = "unreachable" if result.get("unreachable") else "broken"
        message = result.get("msg") or variables.get("_fleet_error") or "It was not read."
        return Reading(host, status, " ".join(str(message).split()), [], {}, {}, {}, dead, last_change)
    gpus, errors = result["ansible_facts"]["gpus"], result["ansible_facts"]["gpu_errors"]
    plans = {part: variables.get(f"_gpu_plan_{part}") or {} for part in ("mig", "amd", "settings")}
    found = first_plans(variables)
    status, summary = found.status.value, found.summary
    if errors:
        status, summary = "broken", " ".join(error["message"] for error in errors)
    elif "_fleet_error" in variables:
        status, summary = "broken", " ".join(variables["_fleet_error"].split())
    elif dead and not gpus:
        status, summary = "broken", "Every GPU of this host is dead."
    return Reading(host, status, summary, gpus, plans["mig"], plans["amd"], plans["settings"], dead, last_change, found)
