"""Which hosts of a playbook get a turn, and in what batches. The answer lives on localhost, in `_gpu_rollout`."""

from __future__ import annotations

import re
import uuid
from typing import Any, Mapping, TypedDict

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.values import shown, text_list
from ...module_utils._core.run.plans import Status
from .._rebalance.orders import stored_orders
from .._rebalance.readiness import late_obstacle
from .._variables import Variables
from .approval import Approval
from .finding import Finding, unmatched
from .participant import PLAN_ONLY, REBALANCE, ROLLBACK, SELFTEST, TEARDOWN
from .registry import FIRST
from .turn import Outcome, Turn, surveyed, wave_size

DEFAULT_SERIAL = (1, "10%")


class Verdict(TypedDict):
    outcome: str
    reason: str


class Triage(TypedDict):
    run: str
    verdicts: dict[str, Verdict]  # As they stand if the host gets no turn.
    may_change: bool
    queue: list[str]
    batches: list[int]
    sharing: list[str]
    unchecked: list[str]  # The hosts that fail a drift check although no plan of theirs differs.
    notes: list[str]


def triage(variables: Variables) -> Triage:
    """A layout that is invalid anywhere holds back every host."""
    hostvars, plan_only = variables.as_given["hostvars"], bool(variables.get(PLAN_ONLY))
    wave, is_pass = wave_size(variables), bool(variables.get(REBALANCE))
    follows_inventory = not any(flag in variables for flag in (REBALANCE, ROLLBACK, SELFTEST, TEARDOWN))
    approval = Approval(variables)
    findings = {name: surveyed(hostvars[name]) for name in variables.as_given["ansible_play_hosts_all"]}
    orders = stored_orders(variables) if is_pass else {}
    verdicts, queue = {}, []
    for name, found in findings.items():
        reason = found.summary if found.status is Status.DIFFERS else f"{found.status.value}: {found.summary}"
        if refusal := approval.refusal(name, found) or found.refusal:
            outcome, reason = Outcome.FAILED, f"refused: {refusal}"
        elif is_pass and (obstacle := late_obstacle(found, hostvars[name], orders[name])):
            outcome, reason = Outcome.DEFERRED, obstacle
        elif found.needs_turn:
            outcome = Outcome.DIFFERS if plan_only else Outcome.NOT_REACHED
            queue.append(name)
        elif follows_inventory and found.is_unmanaged:
            outcome, reason = (
                Outcome.UNMANAGED,
                "; ".join(signs_of_omission(found)) or "the inventory wants nothing of it",
            )
        else:
            outcomes = {Status.CONVERGED: Outcome.UNCHANGED, Status.INVALID: Outcome.FAILED}
            outcome = outcomes.get(found.status, Outcome.DEFERRED)
        verdicts[name] = Verdict(outcome=outcome.value, reason=reason)

    plans = {name: found.plans.values() for name, found in findings.items()}
    # Nodes that an earlier run left drained come first, since they count against the cap.
    queue.sort(key=lambda name: not any(plan.held for plan in plans[name]))
    caps = {plan.most_drained for name in queue for plan in plans[name] if plan.disruptive and plan.most_drained}
    # The nodes of a batch are closed together, so a pass takes no more than change at the same moment.
    sizes = [wave] if is_pass else batch_sizes(variables.get("gpu_serial"), len(queue))
    may_change = not plan_only and all(found.status is not Status.INVALID for found in findings.values())
    notes = [f"{name} {note}" for name, found in findings.items() for note in found.notes]
    doubts = {
        name: signs_of_omission(found)
        for name, found in findings.items()
        if follows_inventory and signs_of_omission(found)
    }
    unmanaged = {name for name, verdict in verdicts.items() if verdict["outcome"] == Outcome.UNMANAGED}
    notes += [f"{name}: {doubt}" for name in doubts if name not in unmanaged for doubt in doubts[name]]
    if len(unmanaged) == len(verdicts):
        notes.append("Nothing was checked, since the inventory wants nothing of any of these hosts' GPUs.")
    return Triage(
        run=uuid.uuid4().hex,
        verdicts=verdicts,
        may_change=may_change,
        queue=queue if may_change else [],
        batches=[min([size, *caps]) for size in sizes],
        sharing=[name for name in plans if may_change and any(plan.shares for plan in plans[name])],
        unchecked=list(verdicts if len(unmanaged) == len(verdicts) else doubts),
        notes=[*unmatched(findings.values()), *dict.fromkeys(notes)],
    )


def signs_of_omission(found: Finding) -> list[str]:
    """The signs that the inventory is not all that the operator meant to give."""
    signs = [f"it has a boot unit for `{name}`, which the inventory does not give it" for name in found.forgotten]
    if found.is_unmanaged and found.was_managed and not signs:
        signs.append("the collection has changed its GPUs before, and the inventory now gives it nothing")
    return [*signs, *found.plans[FIRST.name].misspelt]


def stored_triage(variables: Variables) -> Triage:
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


def turn_in(decided: Triage, host: Mapping[str, Any]) -> Turn | None:
    """The host's turn in this run, and not one of an earlier play."""
    turn = Turn.read(host)
    return turn if turn.run == decided["run"] else None


def follows_failure(variables: Variables) -> bool:
    """Whether a host of the batch before this one failed, or was lost on the way."""
    given, decided = variables.as_given, stored_triage(variables)
    hosts = list(given["ansible_play_hosts_all"])
    first = hosts.index(given["ansible_play_batch"][0])
    earlier = hosts[max(0, first - max(decided["batches"])) : first]
    turns = (turn_in(decided, given["hostvars"][name]) for name in earlier)
    return any(turn is None or turn.outcome == Outcome.FAILED for turn in turns)
