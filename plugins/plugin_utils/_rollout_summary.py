"""The closing summary of apply, plan and teardown."""

from __future__ import annotations

from typing import Any, Mapping

from ..module_utils._core.values import switch
from ._approval import plan_digests

# Beyond this many hosts in one state, the lines only count them; the published data has them all.
MOST_LISTED = 20

_CHANGE_STATES = ("changed", "unchanged", "deferred", "failed", "not_reached")
_PLAN_STATES = ("differs", "unchanged", "deferred", "failed")


def summarise(variables: Mapping[str, Any]) -> dict[str, Any]:
    hostvars = variables["hostvars"]
    rollout = hostvars["localhost"]["_gpu_rollout"]
    plan_only = bool(variables.get("_gpu_plan_only"))
    hosts: dict[str, list[str]] = {state: [] for state in (_PLAN_STATES if plan_only else _CHANGE_STATES)}
    reasons, previous, due = {}, {}, set(rollout["due"])
    for name, found in rollout["findings"].items():
        outcome = hostvars[name].get("_gpu_outcome") if name in due else None
        if outcome and outcome["run"] == rollout["run"]:
            state, reasons[name] = outcome["state"], outcome["summary"]
            if outcome["previous"]:
                previous[name] = outcome["previous"]
        elif found["status"] == "converged":
            state = "unchanged"
        else:
            waiting = "differs" if plan_only else "not_reached"
            state = waiting if name in due else "failed" if found["status"] in ("invalid", "refused") else "deferred"
            prefix = "" if found["status"] == "differs" else f"{found['status']}: "
            reasons[name] = prefix + found["summary"]
        hosts[state].append(name)

    must_converge = not plan_only or switch(variables, "gpu_fail_on_drift")
    failing = [state for state in hosts if state not in ("changed", "unchanged")] if must_converge else ["failed"]
    digests = plan_digests(rollout["findings"], hostvars) if plan_only else {}
    short = {name: f"{_words(state)}: {reasons[name]}" for state in failing for name in hosts[state]}
    return {
        "msg": _lines(hosts, reasons, hostvars, with_maps=plan_only),
        "short": short,
        "settled": not (short or previous or rollout["shares"]),
        "published": {"gpu_summary": {**hosts, "reasons": reasons}, "gpu_previous_layouts": previous, **digests},
    }


def _lines(
    hosts: Mapping[str, list[str]], reasons: Mapping[str, str], hostvars: Mapping[str, Any], with_maps: bool
) -> list[str]:
    lines = [", ".join(f"{len(names)} {_words(state)}" for state, names in hosts.items())]
    for state, names in hosts.items():
        if state == "unchanged":
            continue
        for name in names[:MOST_LISTED]:
            lines.append(f"{name} {_words(state)}: {reasons[name]}")
            if with_maps:
                lines += _maps(hostvars[name]["_gpu_plan_mig"])
        if len(names) > MOST_LISTED:
            lines.append(f"and {len(names) - MOST_LISTED} more {_words(state)}")
    return lines


def _maps(plan: Mapping[str, Any]) -> list[str]:
    diff = plan.get("diff")
    pairs = zip(diff["before"].splitlines(), diff["after"].splitlines()) if diff else ()
    lines = [line for old, new in pairs for line in ([f"    {old}"] if old == new else [f"  - {old}", f"  + {new}"])]
    return (
        [*lines, "    (provisional: it can be confirmed only during the change)"] if plan.get("provisional") else lines
    )


def _words(state: str) -> str:
    return state.replace("_", " ")
