"""Keep another host's copy of slicewise.conf equal to the controller's, and its slurmd up to date with it."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any

from ..errors import DriverError
from ..host import host_path, read_text, run
from ..records import Record
from . import commands, conf

# Which text slurmd was last made to read. A run that is killed between writing and reloading leaves it behind.
RECORD = Record("slurm-copy", version=1)
CONFIGLESS_CACHE = "/run/slurm/conf"

_SLURMD_OPTIONS = ("/etc/default/slurmd", "/etc/sysconfig/slurmd")
_NETWORK_CACHE_SECONDS = 90


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()


def is_configless(folder: Path) -> bool:
    if not (folder / "slurm.conf").exists():
        return True
    options = [line for file in _SLURMD_OPTIONS for line in (read_text(host_path(file)) or "").splitlines()]
    options += run(["systemctl", "show", "--property=ExecStart,Environment", "slurmd.service"]).stdout.splitlines()
    return any("--conf-server" in line.split("#")[0] for line in options)


def loaded(folder: Path) -> str | None:
    """The digest of the text that this host has and that its slurmd has read."""
    recorded = (RECORD.read() or {}).get("digest")
    return (
        recorded if is_configless(folder) or recorded == digest(conf.read(folder / conf.INCLUDE_NAME) or "") else None
    )


def place(text: str, folder: Path, shared: bool) -> None:
    path = folder / conf.INCLUDE_NAME
    if is_configless(folder) or conf.read(path) == text:
        return
    if not shared:
        conf.write(path, text)
    elif not commands.wait_until(lambda: conf.read(path) == text, _NETWORK_CACHE_SECONDS):
        raise DriverError(f"{path} is not the controller's file. Is slurm_gres_shared_config right for this host?")


def mark_loaded(text: str) -> None:
    RECORD.write({"digest": digest(text)})


def converge(text: str, folder: Path, shared: bool, check_mode: bool) -> dict[str, Any]:
    """The node may be in service: job steps outlive both a reload and a restart of slurmd."""
    if loaded(folder) == digest(text):
        return {"changed": False}
    configless = is_configless(folder)
    path = (host_path(CONFIGLESS_CACHE) if configless else folder) / conf.INCLUDE_NAME
    result = {"changed": True, "diff": {"before": conf.read(path) or "", "after": text, "after_header": str(path)}}
    if check_mode:
        return result
    place(text, folder, shared)
    if commands.is_active("slurmd"):
        if not configless:
            commands.control("reload", "slurmd")
        elif conf.read(path) != text:
            commands.control("restart", "slurmd")  # It fetches its files only when it starts.
    mark_loaded(text)
    return result
