"""Keep another host's copy of slicewise.conf equal to the controller's, and its slurmd up to date with it."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path
from typing import Any

from ..base import slurm_conf as conf
from ..base import systemd
from ..base.errors import DriverError, refuse
from ..base.host import host_path, read_text
from ..base.records import Record
from ..base.waiting import wait_until
from . import commands, edits, include, takeover
from .config import Config

# Which text slurmd was last made to read. A run that is killed between writing and reloading leaves it behind.
RECORD = Record("slurm-copy", version=1)
CONFIGLESS_CACHE = "/run/slurm/conf"

_SLURMD_OPTIONS = ("/etc/default/slurmd", "/etc/sysconfig/slurmd")
_NETWORK_CACHE_SECONDS = 90
_NETWORK_FILE_SYSTEMS = re.compile("nfs|lustre|gpfs|beegfs|ceph|gluster|cifs|smb|weka|panfs|virtiofs")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()


def is_configless(folder: Path) -> bool:
    if not (folder / "slurm.conf").exists():
        return True
    options = [line for file in _SLURMD_OPTIONS for line in (read_text(host_path(file)) or "").splitlines()]
    options += systemd.attempt("show", "--property=ExecStart,Environment", "slurmd.service").stdout.splitlines()
    return any("--conf-server" in line.split("#")[0] for line in options)


def is_on_network(folder: Path) -> bool:
    """Whether a folder lies on a file system that other hosts can mount too."""
    mounts = [row.split()[1:3] for row in (read_text(host_path("/proc/mounts")) or "").splitlines()]
    target = folder.resolve()
    above = {host_path(place): kind for place, kind in mounts if host_path(place) in (target, *target.parents)}
    return bool(above) and _NETWORK_FILE_SYSTEMS.search(above[max(above)]) is not None


def loaded(folder: Path) -> str | None:
    """The digest of the text that this host has and that its slurmd has read."""
    recorded = (RECORD.read() or {}).get("digest")
    return (
        recorded if is_configless(folder) or recorded == digest(conf.read(folder / conf.INCLUDE_NAME) or "") else None
    )


def place(text: str, folder: Path, shared: bool, may_take_over: bool) -> None:
    path = folder / conf.INCLUDE_NAME
    if is_configless(folder):
        return
    if not shared:
        edits.write(_changes(text, folder, may_take_over))
    elif not wait_until(lambda: conf.read(path) == text, _NETWORK_CACHE_SECONDS):
        raise DriverError(f"{path} is not the controller's file. Is slurm_gres_shared_config right for this host?")


def mark_loaded(text: str) -> None:
    RECORD.write({"digest": digest(text)})


def converge(text: str, folder: Path, shared: bool, may_take_over: bool, check_mode: bool) -> dict[str, Any]:
    """The node may be in service: job steps outlive both a reload and a restart of slurmd."""
    configless = is_configless(folder)
    path = (host_path(CONFIGLESS_CACHE) if configless else folder) / conf.INCLUDE_NAME
    changes = {} if configless or shared else _changes(text, folder, may_take_over)
    if loaded(folder) == digest(text) and not changes:
        return {"changed": False}
    result = {"changed": True, "diff": edits.as_diff({path: edits.Edit(conf.read(path) or "", text), **changes})}
    if check_mode:
        return result
    RECORD.remove()  # slurm.conf may change while our file does not.
    place(text, folder, shared, may_take_over)
    if commands.is_active("slurmd"):
        if not configless:
            commands.control("reload", "slurmd")
        elif conf.read(path) != text:
            commands.control("restart", "slurmd")  # It fetches its files only when it starts.
    mark_loaded(text)
    return result


def _changes(text: str, folder: Path, may_take_over: bool) -> dict[Path, edits.Edit]:
    path, config = folder / conf.INCLUDE_NAME, Config(folder)
    ours, found = include.parse(text, path), conf.read(path)
    own = {} if found == text else {path: edits.Edit(found or "", text)}
    if may_take_over and text:
        refuse(takeover.include_problems(config, may_take_over))
        return {**own, **takeover.site_edits(config, ours)}
    refuse(
        f"{line} defines a node of {conf.INCLUDE_NAME} again. Either {takeover.ADVICE}, or delete that line."
        for line in takeover.clashes(config, ours)
        if line.kind == "nodename" and config.include
    )
    return own
