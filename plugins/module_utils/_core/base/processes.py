"""The host's processes, from /proc."""

from __future__ import annotations

import os
import pwd
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from .host import host_path, read_text

_STAT_BYTES = 1024
# Positions in /proc/PID/stat, counted from the field after the name.
_PARENT, _START = 1, 19


class Process(NamedTuple):
    pid: int
    name: str
    parent: int
    mount_namespace: str | None  # None where the kernel does not tell this user.


def process_table() -> dict[int, Process]:
    """Every process, by pid. It takes two small reads for each, which cannot hang on a process that does."""
    proc = str(host_path("/proc"))
    table = {}
    for pid in sorted(int(entry) for entry in os.listdir(proc) if entry.isdigit()):
        stat = _stat(f"{proc}/{pid}/stat")
        if stat:
            table[pid] = Process(pid, stat[0], int(stat[1][_PARENT]), _target(f"{proc}/{pid}/ns/mnt"))
    return table


def own_mount_namespaces() -> set[str | None]:
    """The mount namespaces of the host and of this login, which may differ."""
    return {_target(host_path(f"/proc/{pid}/ns/mnt")) for pid in ("1", "self")} - {None}


def process_name(pid: int) -> str | None:
    return read_text(host_path(f"/proc/{pid}/comm"))


def process_program(pid: int) -> PurePosixPath | None:
    """The program that the process runs, even if an upgrade has replaced it."""
    target = _target(host_path(f"/proc/{pid}/exe"))
    return PurePosixPath(re.sub(r" \(deleted\)$", "", target)) if target else None


def process_unit(pid: int) -> str | None:
    """Name the systemd service that a process runs in.

    The outermost one counts: users name the cgroups below their own manager as they like.
    """
    match = re.search(r"/([^/]+\.service)(?:/|$)", process_cgroup(pid))
    return match[1] if match else None


def process_cgroup(pid: int) -> str:
    """The process's cgroup. Under cgroup v1 there are several, and the longest says the most."""
    lines = (read_text(host_path(f"/proc/{pid}/cgroup")) or "").splitlines()
    return max((line.split(":", 2)[-1] for line in lines), key=len, default="")


def process_user(pid: int) -> str | None:
    """The process's user. A rootless container counts as its owner's, since it runs under ids that nobody knows."""
    status = read_text(host_path(f"/proc/{pid}/status")) or ""
    match = re.search(r"/user@(\d+)\.service", process_cgroup(pid)) or re.search(r"^Uid:\s+(\d+)", status, re.MULTILINE)
    if match is None:
        return None
    try:
        return pwd.getpwuid(int(match[1])).pw_name
    except KeyError:
        return match[1]


def process_start(pid: int) -> int | None:
    """When the process started, in seconds since the epoch."""
    stat, boot = _stat(str(host_path(f"/proc/{pid}/stat"))), boot_time()
    return boot + int(stat[1][_START]) // os.sysconf("SC_CLK_TCK") if stat and boot else None


def boot_time() -> int | None:
    match = re.search(r"^btime (\d+)", read_text(host_path("/proc/stat")) or "", re.MULTILINE)
    return int(match[1]) if match else None


def process_words(pid: int, file: str) -> list[str]:
    """Read `cmdline` or `environ`."""
    return (read_text(host_path(f"/proc/{pid}/{file}")) or "").split("\0")


def process_environment(pid: int) -> dict[str, str]:
    return dict(word.split("=", 1) for word in process_words(pid, "environ") if "=" in word)


def pids_with_open(*nodes: str) -> set[int]:
    """Find the other processes that have one of these device nodes open."""
    pids = set()
    for process in host_path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # Processes come and go.
            if any(_target(descriptor) in nodes for descriptor in (process / "fd").iterdir()):
                pids.add(int(process.name))
    return pids - {os.getpid()}


def _stat(path: str) -> tuple[str, list[str]] | None:
    try:
        with open(path, "rb", buffering=0) as file:
            head, _bracket, rest = file.read(_STAT_BYTES).decode(errors="replace").rpartition(")")
    except OSError:
        return None
    return (head.partition("(")[2], rest.split()) if head else None


def _target(link: Path | str) -> str | None:
    try:
        return os.readlink(link)
    except OSError:
        return None
