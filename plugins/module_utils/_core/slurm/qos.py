"""Per-user GPU limits in Slurm's database. A QoS's other settings are left alone."""

from __future__ import annotations

from typing import Any, Mapping

from ..base.errors import DriverError
from .commands import ask

Policies = Mapping[str, Mapping[str, Any]]


def existing() -> dict[str, dict[str, Any]]:
    found = {}
    for row in ask("sacctmgr", "--noheader", "--parsable2", "show", "qos", "format=Name,MaxTRESPU,Flags").splitlines():
        name, limits, flags = row.rsplit("|", 2)
        pairs = (limit.rsplit("=", 1) for limit in limits.split(",") if limit.startswith(("gres/gpu=", "gres/gpu:")))
        found[name] = {"limits": {tres: _count(count) for tres, count in pairs}, "deny": "DenyOnLimit" in flags}
    return found


def differing(wanted: Policies, found: Policies) -> list[str]:
    return [name for name, policy in wanted.items() if found.get(name) != policy]


def create(wanted: Policies, found: Policies) -> None:
    """slurmctld does not start while a partition names a QoS that is missing."""
    for name in wanted:
        if name not in found:
            ask("sacctmgr", "--immediate", "add", "qos", f"Name={name}")


def set_limits(wanted: Policies) -> None:
    """The database knows a type only after slurmctld has started with it."""
    found = existing()
    names = differing(wanted, found)
    ids = _tres_ids() if names else {}
    for name in names:
        policy, now = wanted[name], found[name]
        changes = []
        if policy["limits"] != now["limits"]:
            limits = {**dict.fromkeys(now["limits"], -1), **policy["limits"]}
            pairs = (f"{ids.get(tres.lower(), tres)}={count}" for tres, count in limits.items())
            changes.append(f"MaxTRESPerUser={','.join(pairs)}")
        if policy["deny"] != now["deny"]:
            changes.append(f"Flags{'+' if policy['deny'] else '-'}=DenyOnLimit")
        ask("sacctmgr", "--immediate", "modify", "qos", "where", f"Name={name}", "set", *changes)
    left = differing(wanted, existing())
    if left:
        raise DriverError(f"sacctmgr accepted the limits of QoS {', '.join(left)}, but does not show them.")


def described(policies: Policies) -> str:
    return "".join(
        f"{name}: MaxTRESPerUser={','.join(f'{tres}={count}' for tres, count in sorted(policy['limits'].items()))}"
        f"{' DenyOnLimit' if policy['deny'] else ''}\n"
        for name, policy in sorted(policies.items())
    )


def _tres_ids() -> dict[str, str]:
    """Slurm 25.11.0 to 25.11.5 ends a name at its first + or -, and would limit 1g.10gb in place of 1g.10gb+me."""
    rows = ask("sacctmgr", "--noheader", "--parsable2", "show", "tres", "format=Type,Name,ID").splitlines()
    return {f"{kind}/{name}".lower(): number for kind, name, number in (row.split("|") for row in rows)}


def _count(text: str) -> int:
    """sacctmgr may print 2048 as 2K."""
    return int(text) if text.isdecimal() else round(float(text[:-1]) * 1024 ** ("KMGTP".index(text[-1]) + 1))
