"""Which hosts of a playbook are changed, and in what batches. The decision lives on localhost, in `_gpu_rollout`."""

from __future__ import annotations

import re
import uuid
from typing import Any, Mapping, Sequence, TypedDict

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.values import DEFAULT_MAX_UNAVAILABLE, number, shown, text_list
from ...module_utils._core.run.plans import Status
from .._output.notice import host_list, hosts_by_text
from .._rebalance.orders import stored_orders
from .._rebalance.readiness import late_obstacle
from .._variables import Variables
from .approval import Approval
from .host_plans import HostPlans, unmatched
from .policy import Layouts, Policy
from .progress import MOST_HOSTS, HostProgress, Outcome, first_plans, wave_size
from .registry import FIRST

DEFAULT_SERIAL = (1, "10%")


class HostResult(TypedDict):
    outcome: str
    reason: str


class Decision(TypedDict):
    id: str
    results: dict[str, HostResult]  # As they stand if the host's change never opens.
    may_change: bool
    queue: list[str]
    batches: list[int]
    sharing: list[str]
    unchecked: list[str]  # The hosts that fail a drift check although no plan of theirs differs.
    notes: list[str]


def decide(variables: Variables) -> Decision:
    """A layout that is invalid anywhere holds back every host."""
    hostvars, policy, approval = variables.as_given["hostvars"], Policy.of(variables), Approval(variables)
    hosts = {name: first_plans(hostvars[name]) for name in variables.as_given["ansible_play_hosts_all"]}
    orders = stored_orders(variables) if policy.layouts is Layouts.PASS else {}
    results, queue = {}, []
    for name, found in hosts.items():
        obstacle = late_obstacle(found, orders[name]) if orders else None
        outcome, reason = _without_change(found, policy, approval.refusal(name, found), obstacle)
        results[name] = HostResult(outcome=outcome.value, reason=reason)
        queue += [name] if outcome in (Outcome.DIFFERS, Outcome.NOT_REACHED) else []

    schedulers = {name: found.schedulers.values() for name, found in hosts.items()}
    # Nodes that an earlier run left drained come first, since they count against the cap.
    queue.sort(key=lambda name: (not hosts[name].is_begun, not any(plan.held for plan in schedulers[name])))
    caps = {plan.most_drained for name in queue for plan in schedulers[name] if plan.disruptive and plan.most_drained}
    # The nodes of a batch are closed together, so a pass takes no more than change at the same moment.
    wave = wave_size(variables)
    sizes = [wave] if policy.unattended else batch_sizes(variables.get("gpu_serial"), len(queue))
    invalid = [name for name, found in hosts.items() if found.status is Status.INVALID]
    stuck = [] if policy.goes_back else _stuck_hosts(hosts, queue, variables)
    may_change = policy.may_change and not (invalid or stuck)
    remarks = hosts_by_text((name, note) for name, found in hosts.items() for note in found.notes)
    notes = [f"{'Each of ' if names[1:] else ''}{host_list(names)} {note}" for note, names in remarks.items()]
    checked = hosts if policy.layouts is Layouts.INVENTORY else {}
    doubts = {name: signs for name, found in checked.items() if (signs := signs_of_omission(found))}
    unmanaged = {name for name, result in results.items() if result["outcome"] == Outcome.UNMANAGED}
    remarks = hosts_by_text((name, doubt) for name in doubts if name not in unmanaged for doubt in doubts[name])
    notes += [f"{host_list(names)}: {doubt}" for doubt, names in remarks.items()]
    if queue and invalid:
        notes.insert(0, f"No host changes until what is invalid on {host_list(invalid)} is corrected.")
    if queue and stuck:
        cause = f"{host_list(stuck)} may not have come back from an earlier run"
        notes.insert(0, f"No further host is taken, since {cause}. Repair that, or leave it out with gpu_hosts.")
    if len(unmanaged) == len(results):
        notes.append("Nothing was checked, since the inventory wants nothing of any of these hosts' GPUs.")
    return Decision(
        id=uuid.uuid4().hex,
        results=results,
        may_change=may_change,
        queue=queue if may_change else [],
        batches=[min([size, *caps]) for size in sizes],
        sharing=[name for name in hosts if may_change and any(plan.shares for plan in schedulers[name])],
        unchecked=list(results if len(unmanaged) == len(results) else doubts),
        notes=[*unmatched(hosts.values()), *notes],
    )


def _stuck_hosts(hosts: Mapping[str, HostPlans], queue: Sequence[str], variables: Variables) -> list[str]:
    """Without this, each rerun of tasks that break a host would set that one aside and break the next."""
    unreachable = [name for name, found in hosts.items() if found.status is Status.UNREACHABLE]
    most = number(variables, "gpu_max_unavailable", DEFAULT_MAX_UNAVAILABLE, MOST_HOSTS)
    begun = [name for name, found in hosts.items() if found.is_begun and name not in queue]
    return begun or (unreachable if len(unreachable) >= most else [])


def _without_change(found: HostPlans, policy: Policy, refusal: str | None, obstacle: str | None) -> tuple[Outcome, str]:
    """What has become of a host unless its change opens, and why."""
    reason = found.summary if found.status is Status.DIFFERS else f"{found.status.value}: {found.summary}"
    operation = found.states.get(str(policy.operation))
    if refusal or found.refusal:
        return Outcome.FAILED, f"refused: {refusal or found.refusal}"
    if operation and operation.status is Status.CONVERGED:
        return Outcome.UNCHANGED, operation.summary
    if obstacle:
        return Outcome.DEFERRED, obstacle
    if found.needs_steps(policy):
        if not policy.may_change_mode and any(plan.changes_mode for plan in found.states.values()):
            return Outcome.DEFERRED, f"it needs apply first: {found.summary}"
        return Outcome.NOT_REACHED if policy.may_change else Outcome.DIFFERS, reason
    if policy.layouts is Layouts.INVENTORY and found.is_unmanaged:
        return Outcome.UNMANAGED, "; ".join(signs_of_omission(found)) or "the inventory wants nothing of it"
    outcomes = {Status.CONVERGED: Outcome.UNCHANGED, Status.INVALID: Outcome.FAILED}
    return outcomes.get(found.status, Outcome.DEFERRED), reason


def signs_of_omission(found: HostPlans) -> list[str]:
    """The signs that the inventory is not all that the operator meant to give."""
    signs = [f"it has a boot unit for `{name}`, which the inventory does not give it" for name in found.forgotten]
    if found.is_unmanaged and found.was_managed and not signs:
        signs.append("the collection has changed its GPUs before, and the inventory now gives it nothing")
    return [*signs, *found.states[FIRST.name].misspelt]


def stored_decision(variables: Variables) -> Decision:
    return variables.as_given["hostvars"]["localhost"]["_gpu_rollout"]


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


def progress_in(decision: Decision, host: Mapping[str, Any]) -> HostProgress | None:
    """The host's progress in this roll-out, and not that of an earlier play."""
    progress = HostProgress.read(host)
    return progress if progress.rollout == decision["id"] else None


def follows_failure(variables: Variables) -> bool:
    """Whether a host of the batch before this one failed, or was lost on the way."""
    given, decision = variables.as_given, stored_decision(variables)
    hosts = list(given["ansible_play_hosts_all"])
    first = hosts.index(given["ansible_play_batch"][0])
    earlier = hosts[max(0, first - max(decision["batches"])) : first]
    records = (progress_in(decision, given["hostvars"][name]) for name in earlier)
    return any(progress is None or progress.outcome == Outcome.FAILED for progress in records)
