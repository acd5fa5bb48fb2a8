"""Who a process is, from /proc."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from .host import host_path, read_text


def process_name(pid: int) -> str | None:
    return read_text(host_path(f"/proc/{pid}/comm"))


def process_unit(pid: int) -> str | None:
    """Name the systemd service that a process runs in.

    The outermost one counts: users name the cgroups below their own manager as they like.
    """
    match = re.search(r"/([^/\n]+\.service)(?:/|$)", _cgroups(pid), re.MULTILINE)
    return match[1] if match else None


def describe_process(pid: int) -> str:
    """Say what an operator needs to find it: "process 812 (python, container 1a2b3c4d5e6f)"."""
    container = re.search(r"[/-]([0-9a-f]{12})[0-9a-f]{52}", _cgroups(pid))
    home = f"container {container[1]}" if container else process_unit(pid)
    known = ", ".join(part for part in (process_name(pid), home) if part)
    return f"process {pid} ({known})" if known else f"process {pid}"


def pids_with_open(*nodes: str) -> set[int]:
    """Find the other processes that have one of these device nodes open."""
    pids = set()
    for process in host_path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # Processes come and go.
            if any(_target(descriptor) in nodes for descriptor in (process / "fd").iterdir()):
                pids.add(int(process.name))
    return pids - {os.getpid()}


def _target(link: Path) -> str | None:
    with suppress(OSError):
        return os.readlink(link)
    return None


def _cgroups(pid: int) -> str:
    return read_text(host_path(f"/proc/{pid}/cgroup")) or ""
