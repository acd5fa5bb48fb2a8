"""Where a host's Slurm is installed, and what part the host has in it."""

from __future__ import annotations

import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Sequence

from ..base import slurm_conf as conf
from ..base.host import host_path
from ..base.processes import process_environment, process_program, process_table, process_words
from ..slurm import commands, copies
from ..slurm.settings import DEFAULT_CONFIG_DIR, folder
from .found import Found

_PLACES = ("slurm_gres_bin_dir", "slurm_gres_config_dir")
_MANAGED = re.compile(r"ansible.managed|managed by|auto-?generated|automatically generated|do not edit", re.IGNORECASE)


@dataclass(frozen=True)
class Daemon:
    pid: int
    words: Sequence[str]

    def option(self, letter: str) -> str | None:
        match = re.search(rf" -[DsvcbM]*{letter} ?(\S+)", " ".join(self.words))
        return match[1] if match else None

    @property
    def config_file(self) -> str | None:
        path = self.option("f") or process_environment(self.pid).get("SLURM_CONF")
        # A configless slurmd names its own cache.
        return None if path is None or "conf-cache" in path else path


class Installation:
    """The host's Slurm daemons and files. Making one points Slurm's commands at them."""

    def __init__(self, found: Found, usual_folder: str) -> None:
        running = {process.name: pid for pid, process in reversed(list(process_table().items()))}
        self.slurmd, self.slurmctld = (
            Daemon(running[name], process_words(running[name], "cmdline")) if name in running else None
            for name in ("slurmd", "slurmctld")
        )
        daemon = self.slurmd or self.slurmctld
        given_bin, given_config = (folder(found.given.get(name), name) for name in _PLACES)
        self.bin_dir = given_bin or (_bin_dir(daemon) if daemon else "")
        self.config_file = daemon.config_file if daemon else None
        named = str(PurePosixPath(self.config_file).parent) if self.config_file else ""
        self.config_dir = given_config or named or usual_folder
        commands.locate(self.config_dir, self.bin_dir)

    def ask_controller(self) -> dict[str, str]:
        """slurmctld's settings, which also tell its folder to a node that has none of its own."""
        described = dict(re.findall(r"^(\S+) += (.*)$", commands.ask("scontrol", "show", "config"), re.MULTILINE))
        self.config_dir = self.config_dir or str(PurePosixPath(described["SLURM_CONF"]).parent)
        return described

    @property
    def folder(self) -> Path:
        return host_path(self.config_dir or DEFAULT_CONFIG_DIR)

    @cached_property
    def files(self) -> Path:
        """The folder that this host's Slurm reads. Ask the controller first, which may name another."""
        is_fetched = self.slurmd is not None and copies.is_configless(self.folder)
        return host_path(copies.CONFIGLESS_CACHE) if is_fetched else self.folder

    def node_name(self) -> str | None:
        if self.slurmd is None:
            return None
        return self.slurmd.option("N") or next(iter(commands.ask("scontrol", "show", "aliases").split()), None)


def written_by_tools(paths: Sequence[Path]) -> list[Path]:
    return [
        path for path in paths if _MANAGED.search("\n".join(map(conf.comment, (conf.read(path) or "").split("\n"))))
    ]


def _bin_dir(daemon: Daemon) -> str:
    """Blank where the programs on PATH are those of the running daemon."""
    program = process_program(daemon.pid)
    on_path = shutil.which(program.name) if program else None
    if program is None or (on_path and Path(on_path).resolve() == host_path(str(program)).resolve()):
        return ""
    beside = program.parent.parent / "bin"
    return str(beside if host_path(f"{beside}/scontrol").exists() else program.parent)
