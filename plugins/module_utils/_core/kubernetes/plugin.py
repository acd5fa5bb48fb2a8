"""The settings of a running device plugin. Its pod does not show those that come from a ConfigMap."""

from __future__ import annotations

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any, Mapping

from ..base.holder import Holder, Kind
from ..base.host import host_path, read_text
from ..base.processes import Process, process_environment, process_words
from ..holders.pods import pod_of

_PROGRAM = "nvidia-device-p"  # The kernel cuts a name at 15 letters.
_VARIABLES = ("MIG_STRATEGY", "DEVICE_ID_STRATEGY")
_MOST_LINKS = 40
_LARGEST_CONFIG = 1 << 20  # As for a ConfigMap.


def running_plugins(table: Mapping[int, Process]) -> dict[str, dict[str, Any]]:
    """By the UID of the pod. The controller knows which pod is the plugin's, and can parse YAML."""
    pods = {pid: pod_of(Holder(Kind.PROCESS, str(pid))) for pid, process in table.items() if process.name == _PROGRAM}
    return {uid: found for pid, uid in pods.items() if uid and (found := _settings(pid))}


def _settings(pid: int) -> dict[str, Any] | None:
    environment = process_environment(pid)
    option = re.search(r"--?config-file[= ](\S+)", " ".join(process_words(pid, "cmdline")))
    name = option[1] if option else environment.get("CONFIG_FILE")
    config = _read_inside(host_path(f"/proc/{pid}/root"), name) if name else ""
    if not environment or config is None:
        return None
    return {"environment": {key: environment[key] for key in _VARIABLES if key in environment}, "config": config}


def _read_inside(root: Path, name: str) -> str | None:
    """The file is an absolute link, which the kernel would follow from our root and not from the container's."""
    path, parts, links = root, list(PurePosixPath(name).parts), 0
    try:
        while parts and links < _MOST_LINKS:
            part = parts.pop(0)
            if part.startswith("/") or part == "..":
                path = path.parent if part == ".." and path != root else root
            elif (path / part).is_symlink():
                parts, links = [*PurePosixPath(os.readlink(path / part)).parts, *parts], links + 1
            else:
                path /= part
        return read_text(path) if not parts and path.is_file() and path.stat().st_size <= _LARGEST_CONFIG else None
    except OSError:
        return None
