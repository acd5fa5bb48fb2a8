"""Slurm's programs and daemons, and what they say about nodes."""

from __future__ import annotations

import math
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from ..base import systemd
from ..base.errors import DriverError
from ..base.holder import moment
from ..base.host import host_path, run
from ..base.hostlists import expand
from . import spellings

_DAEMON_SECONDS = 300
_NOT_FOUND = 127
_MOST_JOBS_NAMED = 10
_FIELD = re.compile(r"(?<!\S)(\w+)=(.*?) *(?= \w+=|$)", re.MULTILINE)
_REASON = re.compile(r"^   Reason=(.*?)(?: \[[^\[\]\n]*@([^\[\]\n]*)\])?$((?:\n {10}.*)*)", re.MULTILINE)

# What `locate` adds to the environment of Slurm's programs.
_ENVIRONMENT: dict[str, str] = {}


@dataclass(frozen=True)
class Node:
    """A node as slurmctld sees it."""

    name: str
    state: tuple[str, ...]
    reason: str
    gres: str
    slurmd_started: int | None
    fields: Mapping[str, str] = field(default_factory=dict)
    reason_time: int | None = None

    def has(self, *states: str) -> bool:
        return any(state in self.state for state in states)

    @property
    def out_of_service(self) -> bool:
        return self.has("DRAIN", "DOWN", "FAIL")


class Job(NamedTuple):
    id: str
    user: str
    end: int | None  # When its time limit ends, if it has one.


def locate(config_dir: str, bin_dir: str) -> None:
    """Say where this Slurm is installed, for all later calls. A configless host has no slurm.conf to name."""
    _ENVIRONMENT.clear()
    if config_dir and host_path(f"{config_dir}/slurm.conf").exists():
        _ENVIRONMENT["SLURM_CONF"] = str(host_path(f"{config_dir}/slurm.conf"))
    if bin_dir:
        folder = host_path(bin_dir)
        places = (folder, folder.parent / "bin", folder.parent / "sbin")  # The daemons lie apart from the commands.
        _ENVIRONMENT["PATH"] = os.pathsep.join([*map(str, places), *os.get_exec_path()])


def which(program: str) -> Path | None:
    found = shutil.which(program, path=_ENVIRONMENT.get("PATH"))
    return Path(found).resolve() if found else None


def attempt(*argv: str, **variables: str) -> subprocess.CompletedProcess[str]:
    """Run one of Slurm's programs, with times in seconds."""
    environment = {"SLURM_TIME_FORMAT": "%s", **_ENVIRONMENT, **variables}
    answer = run(["env", *(f"{name}={value}" for name, value in environment.items()), *argv])
    if answer.returncode == _NOT_FOUND:
        raise DriverError(f"{argv[0]} cannot be run: {answer.stderr.strip()}. Name its folder in slurm_gres_bin_dir.")
    return answer


def ask(*argv: str, **variables: str) -> str:
    answer = attempt(*argv, **variables)
    if answer.returncode != 0:
        raise DriverError(f"`{' '.join(argv)}` failed: {answer.stderr.strip() or answer.stdout.strip()}")
    return answer.stdout


def parse_nodes(text: str) -> dict[str, Node]:
    nodes = {}
    for block in re.split(r"^(?=NodeName=)", text, flags=re.MULTILINE)[1:]:
        fields = _fields(block)
        reason = _REASON.search(block)
        started = fields.get("SlurmdStartTime", "")
        nodes[fields["NodeName"]] = Node(
            name=fields["NodeName"],
            state=tuple(fields["State"].replace("*", "+NOT_RESPONDING").split("+")),
            reason=reason[1] + reason[3].replace("\n" + " " * 10, "\n") if reason else "",
            gres=fields["Gres"],
            slurmd_started=int(started) if started.isdecimal() else None,
            fields=fields,
            reason_time=int(reason[2]) if reason and (reason[2] or "").isdecimal() else None,
        )
    return nodes


def release() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", ask("scontrol", "--version"))[:2]))


def show_all(kind: str, key: str) -> dict[str, dict[str, str]]:
    blocks = re.split(rf"^(?={key}=)", ask("scontrol", "--all", "show", kind), flags=re.MULTILINE)
    return {fields[key]: fields for fields in map(_fields, blocks[1:])}


def all_partitions() -> dict[str, dict[str, str]]:
    return show_all("partitions", "PartitionName")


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


def jobs_on(name: str) -> list[Job]:
    """A suspended job counts: its node looks idle, but it keeps its GPUs. Slurm moves its end only when it resumes."""
    jobs = []
    for line in ask("squeue", "--all", "--noheader", "--format=%i|%u|%T|%L|%e", f"--nodelist={name}").splitlines():
        job, user, state, left, end = line.split("|")
        ends = int(end) if end.isdecimal() else None
        if state == "SUSPENDED" and ends:
            minutes = spellings.minutes(spellings.time(left))
            ends = int(time.time() + 60 * minutes) if math.isfinite(minutes) else None
        jobs.append(Job(job, user, ends))
    return jobs


def listed(jobs: Sequence[Job]) -> str:
    return ", ".join(
        f"{job.id} (user {job.user}{f', until {moment(job.end)}' if job.end else ''})"
        for job in jobs[:_MOST_JOBS_NAMED]
    )


def partitions_in_use() -> set[str]:
    return set(expand(ask("squeue", "--all", "--noheader", "--format=%P")))


def waiting_jobs_by_type() -> dict[str, list[str]]:
    """Name the waiting jobs that ask for each type of GPU."""
    columns = ("JobArrayID", "UserName", "tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task")
    form = ",".join(f"{column}:|" for column in columns)
    jobs: dict[str, list[str]] = {}
    for line in ask("squeue", "--all", "--noheader", "--states=PENDING", f"--Format={form}").splitlines():
        job, user, requests = line.split("|", 2)
        for kind in set(re.findall(r"\bgpu:([^:=,|\s]+)", requests)):
            jobs.setdefault(kind, []).append(f"{job} (user {user})")
    return jobs


def is_active(daemon: str) -> bool:
    return systemd.is_active(f"{daemon}.service")


def is_enabled(daemon: str) -> bool:
    return systemd.attempt("is-enabled", "--quiet", f"{daemon}.service").returncode == 0


def control(verb: str, daemon: str) -> None:
    if verb == "restart":
        systemd.attempt("reset-failed", f"{daemon}.service")  # Earlier failures count against the start limit.
    answer = systemd.attempt(verb, f"{daemon}.service", timeout=_DAEMON_SECONDS)
    if answer.returncode != 0:
        raise DriverError(f"Could not {verb} {daemon}: {last_errors(daemon) or answer.stderr.strip()}", changed=True)


def last_errors(daemon: str) -> str:
    journal = run(["journalctl", f"--unit={daemon}.service", "--since=-2min", "--lines=30", "--output=cat"]).stdout
    return " ".join(re.findall(r"\bfatal: .*", journal)[-1:] or re.findall(r"\berror: .*", journal)[-2:])


def _fields(block: str) -> dict[str, str]:
    """Free text comes last, so the first of each key is the real one."""
    return dict(reversed(_FIELD.findall(block)))
