"""Keeps two passes on one controller from sharing a host. A pass holds its hosts until its process ends."""

from __future__ import annotations

import fcntl
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Collection

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.host import read_text, write_atomically


def claim(folder: Path, pid: int, hosts: Collection[str]) -> int | None:
    """Return the process of a pass that has one of the hosts, or else take them."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for path in folder.glob("[0-9]*.json"):
                other, held = int(path.stem), json.loads(path.read_text())
                if held["birth"] != _birth(other):
                    path.unlink()
                elif other != pid and not set(hosts).isdisjoint(held["hosts"]):
                    return other
            write_atomically(folder / f"{pid}.json", json.dumps({"birth": _birth(pid), "hosts": [*hosts]}).encode())
    except (OSError, ValueError) as error:
        raise Invalid(f"Cannot keep passes apart in {folder} on the controller: {error}. Set ANSIBLE_HOME.") from None
    return None


def _birth(pid: int) -> str | None:
    """What tells a process from a later one with its id, where the system says so. None once it has ended."""
    state, *fields = (read_text(Path(f"/proc/{pid}/stat")) or "").rpartition(")")[2].split() or [""]
    if state:
        return None if state == "Z" else fields[18]
    with suppress(OSError):
        os.kill(pid, 0)
        return ""
    return None
