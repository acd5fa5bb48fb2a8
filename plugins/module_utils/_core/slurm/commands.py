"""Slurm's programs and daemons, and what they say about nodes."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass
from typing import Callable

from ..errors import DriverError
from ..holders.holder import moment
from ..host import run
from . import conf

POLL_SECONDS = 1.0
_DAEMON_SECONDS = 300
_REASON = re.compile(r"^   Reason=(.*?)(?: \[[^\[\]\n]*@[^\[\]\n]*\])?$((?:\n {10}.*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Node:
    """A node as slurmctld sees it."""

    name: str
    state: tuple[str, ...]
    reason: str
    gres: str
    slurmd_started: int | None

    def has(self, *states: str) -> bool:
        return any(state in self.state for state in states)

    @property
    def out_of_service(self) -> bool:
        return self.has("DRAIN", "DOWN", "FAIL")


def ask(*argv: str) -> str:
    """Run one of Slurm's programs and return what it printed, with times in seconds."""
    answer = run(["env", "SLURM_TIME_FORMAT=%s", *argv])
    if answer.returncode != 0:
        raise DriverError(f"`{' '.join(argv)}` failed: {answer.stderr.strip() or answer.stdout.strip()}")
    return answer.stdout


def parse_nodes(text: str) -> dict[str, Node]:
    nodes = {}
    for block in re.split(r"^(?=NodeName=)", text, flags=re.MULTILINE)[1:]:
        # Free text comes last, so the first of each key is the real one.
        fields = dict(reversed(re.findall(r"(?<!\S)(NodeName|State|Gres|SlurmdStartTime)=(\S*)", block)))
        reason = _REASON.search(block)
        started = fields.get("SlurmdStartTime", "")
        nodes[fields["NodeName"]] = Node(
            name=fields["NodeName"],
            state=tuple(fields["State"].replace("*", "+NOT_RESPONDING").split("+")),
            reason=reason[1] + reason[2].replace("\n" + " " * 10, "\n") if reason else "",
            gres=fields["Gres"],
            slurmd_started=int(started) if started.isdecimal() else None,
        )
    return nodes


def all_nodes() -> dict[str, Node]:
    return parse_nodes(ask("scontrol", "--all", "show", "nodes"))


def show_node(name: str) -> Node:
    found = parse_nodes(ask("scontrol", "--all", "show", "node", name))
    if name not in found:
        raise DriverError(f"slurmctld has no node named {name}.")
    return found[name]


def update_node(name: str, state: str | None = None, reason: str | None = None) -> None:
    # scontrol drops one quote from each end of a reason, so these keep the text's own.
    changes = ([f"State={state}"] if state else []) + ([f'Reason="{reason}"'] if reason else [])
    ask("scontrol", "update", f"NodeName={name}", *changes)


def jobs_on(name: str) -> list[str]:
    """A suspended job counts: its node looks idle, but it keeps its GPUs."""
    return ask("squeue", "--all", "--noheader", "--format=%i", f"--nodelist={name}").split()


def described_jobs_on(name: str) -> list[str]:
    """Each job as a message names it. Slurm gives a job without a limit an end a year away."""
    lines = ask("squeue", "--all", "--noheader", "--format=%i|%u|%l|%e", f"--nodelist={name}").splitlines()
    return [
        f"{job} (user {user}{f', until {moment(int(end))}' if limit[:1].isdigit() and end.isdigit() else ''})"
        for job, user, limit, end in (line.split("|") for line in lines)
    ]


def partitions_in_use() -> set[str]:
    return set(conf.expand(ask("squeue", "--all", "--noheader", "--format=%P")))


def is_active(daemon: str) -> bool:
    return run(["systemctl", "is-active", "--quiet", f"{daemon}.service"]).returncode == 0


def control(verb: str, daemon: str) -> None:
    if verb == "restart":
        run(["systemctl", "reset-failed", f"{daemon}.service"])  # Earlier failures count against the start limit.
    answer = run(["systemctl", verb, f"{daemon}.service"], _DAEMON_SECONDS)
    if answer.returncode != 0:
        raise DriverError(f"Could not {verb} {daemon}: {last_errors(daemon) or answer.stderr.strip()}", changed=True)


def last_errors(daemon: str) -> str:
    journal = run(["journalctl", f"--unit={daemon}.service", "--since=-2min", "--lines=30", "--output=cat"]).stdout
    return " ".join(re.findall(r"\bfatal: .*", journal)[-1:] or re.findall(r"\berror: .*", journal)[-2:])


def wait_until(condition: Callable[[], bool], seconds: float, pause: float | None = None) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        left = deadline - time.monotonic()
        if left <= 0:
            return False
        time.sleep(min(pause or POLL_SECONDS, left))
    return True
