"""Which schedulers hand out this host's GPUs, by what the host itself shows. What cannot be told counts as yes."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Iterator, Mapping

from ..base import kubelet, systemd
from ..base.errors import GpuError
from ..base.host import host_path
from ..base.processes import Process, process_environment, process_table, process_words
from ..base.records import STATE_FOLDER

_SLURM_FILES = ("/run/slurm/conf/slurm.conf", "/etc/slurm/slurm.conf")
_GPU_RESOURCE = re.compile(r"nvidia|amd\.com|gpu", re.IGNORECASE)


def schedulers() -> list[str]:
    """The names of their participants. A daemon that is down for the moment still has its jobs."""
    table = process_table()
    return [name for name, has_gpus in (("slurm", _slurm), ("kubernetes", _kubernetes)) if has_gpus(table)]


def _slurm(table: Mapping[int, Process]) -> bool:
    pids = [pid for pid, process in table.items() if process.name == "slurmd"]
    is_enabled = systemd.is_enabled("slurmd.service")
    has_steps = any(process.name == "slurmstepd" for process in table.values())
    if not (pids or has_steps or is_enabled or host_path(f"{STATE_FOLDER}/slurm-node.json").exists()):
        return False
    files = [path for path in _slurm_files(pids) if path.exists()]
    # Debian enables slurmd as it installs it, with or without a configuration.
    return any(map(_has_gpu_gres, files)) if files else bool(pids or has_steps)


def _slurm_files(pids: list[int]) -> Iterator[Path]:
    named = []
    for pid in pids:
        named += re.findall(r" -[DsvcbM]*f ?(\S+)", " ".join(process_words(pid, "cmdline")))
        named += filter(None, [process_environment(pid).get("SLURM_CONF")])
    return map(host_path, named or _SLURM_FILES)


def _has_gpu_gres(path: Path) -> bool:
    from ..base import slurm_conf as conf  # Few of the hosts that change have Slurm and no switch.

    try:
        types = conf.setting(conf.all_lines(path), "GresTypes") or ""
    except (GpuError, OSError):
        return True
    return bool(re.search(r"gpu|mps|shard", types, re.IGNORECASE))


def _kubernetes(table: Mapping[int, Process]) -> bool:
    folders = kubelet.folders(table)
    drivers = (path.name for folder in folders for path in (folder / "plugins").glob("*"))  # Those of DRA.
    return any(map(_GPU_RESOURCE.search, drivers)) or any(_lists_gpus(one / kubelet.CHECKPOINT) for one in folders)


def _lists_gpus(checkpoint: Path) -> bool:
    try:
        data = json.loads(checkpoint.read_bytes())["Data"]
        given = [entry["ResourceName"] for entry in data["PodDeviceEntries"] or ()]
        return any(map(_GPU_RESOURCE.search, (*(data["RegisteredDevices"] or ()), *given)))
    except FileNotFoundError:
        return False
    except (OSError, ValueError, LookupError, TypeError):
        return True
