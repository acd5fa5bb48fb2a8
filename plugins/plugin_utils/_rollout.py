"""The decisions of a roll-out: which hosts go on, in what batches, and what became of each."""

from __future__ import annotations

import re
import uuid
from dataclasses import dataclass, replace
from typing import Any, Mapping, Sequence

from ..module_utils._core.errors import Invalid
from ..module_utils._core.values import shown, switch, text_list
from ._approval import Approval

PARTS = ("mig", "amd", "containers", "dcgm", "slurm")
DEFAULT_SERIAL = (1, "10%")

# The worst of a host's parts decides for the host.
_STATUSES = ("invalid", "unreachable", "broken", "busy", "differs", "converged")
_LAYOUT_VARIABLES = {"mig": "mig_layout_override", "amd": "amd_partition_layout"}


@dataclass(frozen=True)
class Finding:
    """What planning found on one host, over all its parts."""

    status: str
    summary: str
    disruptive: bool
    waitable: bool


def finding(host: Mapping[str, Any]) -> Finding:
    plans = _plans(host)
    statuses = {part: _status(plan) for part, plan in plans.items()}
    status = min(statuses.values(), key=_STATUSES.index)
    summaries = (plans[part].get("summary") or plans[part].get("msg") for part in plans if statuses[part] == status)
    return Finding(
        status=status,
        summary="; ".join(dict.fromkeys(" ".join(str(summary).split()) for summary in summaries)),
        disruptive=any(plan.get("disruptive") for plan in plans.values()),
        waitable=all(plans[part].get("waitable") for part in plans if statuses[part] == "busy"),
    )


def triage(hosts: Sequence[str], variables: Mapping[str, Any]) -> dict[str, Any]:
    """Choose the hosts for the batches. A layout that is invalid anywhere holds back every host."""
    findings, queue = {}, []
    approval = Approval(variables, is_required=switch(variables, "gpu_require_plan"))
    for name in hosts:
        host = variables["hostvars"][name]
        findings[name] = found = finding(host)
        if refusal := approval.refusal(name, host, found.status):
            findings[name] = replace(found, status="refused", summary=refusal)
            continue
        will_wait = host.get("mig_on_busy") == "wait" or switch(host, "gpu_slurm")
        if found.status == "differs" or (found.status == "busy" and found.waitable and will_wait):
            queue.append(name)
    is_stopped = any(found.status == "invalid" for found in findings.values()) or variables.get("_gpu_plan_only")
    slurm = {name: _plans(variables["hostvars"][name]).get("slurm", {}) for name in hosts}
    # Nodes that an earlier run left drained come first, since they count against gpu_max_unavailable.
    queue.sort(key=lambda name: not slurm[name].get("held"))
    caps = [slurm[name]["most_drained"] for name in queue if slurm[name].get("disruptive")]
    return {
        "run": uuid.uuid4().hex,
        "findings": {name: {"status": found.status, "summary": found.summary} for name, found in findings.items()},
        "may_change": not is_stopped,
        "due": queue,
        "queue": [] if is_stopped else queue,
        "batches": [min([size, *caps]) for size in batch_sizes(variables.get("gpu_serial"), len(queue))],
        "shares": not is_stopped and any(plan.get("shares") for plan in slurm.values()),
    }


def batch_sizes(serial: Any, hosts: int) -> list[int]:
    """Read `gpu_serial` as `serial` takes it, or as text. The last size repeats."""
    words = text_list(re.sub(r"""[\[\]'"]|\s+(?=%)""", "", serial) if isinstance(serial, str) else serial)
    sizes = []
    for word in words or map(str, DEFAULT_SERIAL):
        match = re.fullmatch(r"([1-9][0-9]{0,5})(%?)", word)
        if match is None:
            raise Invalid(f"`gpu_serial` holds {shown(word)}. Give numbers of hosts or percentages, as in 1,10%.")
        sizes.append(max(1, int(match[1]) * hosts // 100) if match[2] else int(match[1]))
    return sizes


def follows_failure(variables: Mapping[str, Any]) -> bool:
    """Whether a host of the batch before this one failed, or was lost on the way."""
    hostvars, hosts = variables["hostvars"], list(variables["ansible_play_hosts_all"])
    first = hosts.index(variables["ansible_play_batch"][0])
    reach = max(hostvars["localhost"]["_gpu_rollout"]["batches"])
    earlier = hosts[max(0, first - reach) : first]
    return any(hostvars[name].get("_gpu_outcome", {"state": "failed"})["state"] == "failed" for name in earlier)


def departure(host: Mapping[str, Any], run: str) -> dict[str, Any]:
    """Open a host's record as its batch begins. It reads as a failure until the host has come through."""
    found, plans = finding(host), _plans(host)
    previous = {
        variable: plans[part]["previous_layout"]
        for part, variable in _LAYOUT_VARIABLES.items()
        if plans.get(part, {}).get("disruptive") and plans[part].get("previous_layout")
    }
    # What keeps a host busy says nothing of what is done to it once it is free.
    others = [plan["summary"] for plan in plans.values() if _status(plan) == "differs"]
    return {
        "run": run,
        "state": "failed",
        "summary": "The change was cut short.",
        "planned": "; ".join(["once its jobs had ended", *others]) if found.status == "busy" else found.summary,
        "disruptive": found.disruptive,
        "busy": found.status == "busy",
        "previous": previous,
    }


def arrival(host: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Close a host's record, by planning it again rather than by the word of the tasks."""
    record = dict(host["_gpu_outcome"])
    found = None if check_mode else finding(host)
    if found is None or found.status == "converged":
        return {**record, "state": "changed", "summary": record["planned"]}
    if found.status == "busy":
        return {**record, "state": "deferred", "summary": found.summary}
    return {**record, "summary": f"Still short of its layout after the change: {found.summary}"}


def mishap(host: Mapping[str, Any], result: Mapping[str, Any]) -> dict[str, Any]:
    """Close the record of a host whose task failed. A refusal for being busy only defers it."""
    failure = next((item for item in result.get("results", ()) if item.get("failed")), result)
    is_refusal = failure.get("reason") == "busy" and "undone" not in failure
    summary = " ".join(str(failure.get("msg", "A task failed.")).split())
    return {**host["_gpu_outcome"], "state": "deferred" if is_refusal else "failed", "summary": summary}


def _plans(host: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    plans = {part: host.get(f"_gpu_plan_{part}") for part in (*PARTS, "error")}
    return {part: plan for part, plan in plans.items() if plan and not plan.get("skipped")}


def _status(plan: Mapping[str, Any]) -> str:
    return "unreachable" if plan.get("unreachable") else plan.get("status", "broken")
