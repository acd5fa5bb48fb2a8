"""Giving Docker the nvidia runtime with the least disturbance: a write, a reload or a restart."""

from __future__ import annotations

import json
import re
import shutil
import stat
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..base import systemd
from ..base.engines import DOCKER, PID_FILE, docker_pid, restarting_cdi_containers
from ..base.errors import DriverError
from ..base.host import host_path, read_text, run, write_atomically
from ..base.records import Record
from ..base.waiting import wait_until
from . import daemon_json

HOOK = "nvidia-container-runtime-hook"
DEFAULT_CONFIG = "/etc/docker/daemon.json"
# dockerd looks for the hook behind --gpus only as it starts, and never tells whether it found one.
HOOKLESS_DAEMON = Record("docker-without-hook", version=1)

_FIRST_WITH_VALIDATE = (23, 0)
_FIRST_WITH_CDI, _FIRST_WITH_CDI_ON = (25, 0), (28, 2)
_FLAGS = {"runtimes": "--add-runtime", "default-runtime": "--default-runtime", "features": "--feature"}
_RELOAD_SECONDS = 60
_RESTART_SECONDS = 600


@dataclass(frozen=True)
class DockerChange:
    path: Path
    settings: dict[str, Any]
    additions: dict[str, Any]
    reload: bool = False
    restart: bool = False
    restart_put_off: str = ""
    stops_containers: bool = False
    lacks_hook: bool = False
    cdi_warning: str = ""

    @property
    def actions(self) -> list[str]:
        steps = {
            f"set {', '.join(self.additions)} in {self.path}": self.additions,
            "reload Docker": self.reload,
            "restart Docker": self.restart,
        }
        return [step for step, needed in steps.items() if needed]

    def carry_out(self) -> None:
        if self.lacks_hook:
            note_hookless_daemon()
        before = self.path.read_bytes() if self.path.exists() else None
        mode = 0o644 if before is None else stat.S_IMODE(self.path.stat().st_mode)
        if self.additions:
            write_atomically(self.path, daemon_json.encoded(self.settings), mode)
        try:
            if self.restart:
                systemd.systemctl("restart", "docker.service", timeout=_RESTART_SECONDS)
                HOOKLESS_DAEMON.remove()
            elif self.reload:
                systemd.systemctl("reload", "docker.service", timeout=_RESTART_SECONDS)
                self._await_reload()
        except DriverError as error:
            if not self.additions:
                raise
            raise DriverError(f"{error} {self._undo(before, mode)}") from None

    def _await_reload(self) -> None:
        """A reload is only a signal, and dockerd keeps its old settings if it dislikes the new."""
        if not wait_until(lambda: not _needs_reload(self.settings, _info()), _RELOAD_SECONDS, pause=0.2):
            raise DriverError("Docker did not take up the nvidia runtime; `journalctl -u docker` says why.")

    def _undo(self, before: bytes | None, mode: int) -> str:
        if before is None:
            self.path.unlink()
        else:
            write_atomically(self.path, before, mode)
        try:
            systemd.attempt("reset-failed", "docker.service")
            systemd.systemctl("restart" if self.restart else "reload", "docker.service", timeout=_RESTART_SECONDS)
        except DriverError as error:
            return f"{self.path} is as it was, but then {error}"
        return f"{self.path} is as it was, and Docker runs."


def plan_docker(default_runtime: bool, allow_restart: bool) -> DockerChange | None:
    """Return None on a host without Docker. A Docker that is stopped stays stopped."""
    if not shutil.which("dockerd"):
        return None
    pid = docker_pid()
    arguments = (read_text(host_path(f"/proc/{pid}/cmdline")) or "").replace("\0", " ") if pid else ""
    chosen = re.search(r"--config-file[ =](\S+)", arguments)
    path = host_path(chosen[1] if chosen else DEFAULT_CONFIG).resolve()
    found = daemon_json.read_settings(path)
    version, info = _version(), _info() if pid else None
    has_early_cdi = _FIRST_WITH_CDI <= version < _FIRST_WITH_CDI_ON
    lacking = daemon_json.additions(found, default_runtime, has_early_cdi)
    if info:
        lacking = _without_flags(lacking, arguments, info, path)
    change = DockerChange(path, daemon_json.merged(found, lacking), lacking)
    if info:
        change = _with_activation(change, info, allow_restart)
    if change.actions and version >= _FIRST_WITH_VALIDATE:
        _validate(change)
    return replace(change, cdi_warning=_cdi_warning(version, "features" in lacking, info) if has_early_cdi else "")


def note_hookless_daemon() -> None:
    if docker_pid():
        HOOKLESS_DAEMON.write(_daemon_identity())


def _cdi_warning(version: tuple[int, int], is_switched_on: bool, info: dict[str, Any] | None) -> str:
    """Warn of a dockerd before 28.2, which restarts its containers before it can give them CDI devices."""
    names = restarting_cdi_containers() if info and info.get("CDISpecDirs") else []
    if not names and not is_switched_on:
        return ""
    return (
        f"When Docker {version[0]}.{version[1]} starts, as at a reboot, containers with a CDI device stay down "
        f"whatever their restart policy{': ' if names else ''}{', '.join(names)}. "
        "Upgrade to 28.2 or later, give them their devices with `--gpus`, or start them from a systemd unit."
    )


def _with_activation(change: DockerChange, info: dict[str, Any], allow_restart: bool) -> DockerChange:
    lacks_hook = _lacks_hook(info)
    # Releases without CDI do not report its folders at all.
    lacks_cdi = (change.settings.get("features") or {}).get("cdi") and info.get("CDISpecDirs") == []
    broken = " and ".join(name for name, lacks in (("`--gpus`", lacks_hook), ("CDI names", lacks_cdi)) if lacks)
    containers = info["ContainersRunning"] + info["ContainersPaused"]
    if broken and (allow_restart or not containers):
        return replace(change, restart=True, stops_containers=containers > 0, lacks_hook=lacks_hook)
    put_off = (
        f"Docker must restart before {broken} can work. That is put off, since containers are running "
        f"({containers}). Run again when they have ended, or set `container_runtime_allow_restart: true`."
    )
    reload = _needs_reload(change.settings, info)
    return replace(change, reload=reload, restart_put_off=put_off if broken else "", lacks_hook=lacks_hook)


def _lacks_hook(info: dict[str, Any]) -> bool:
    hook = shutil.which(HOOK)
    if hook is None or HOOKLESS_DAEMON.read() == _daemon_identity():
        return True
    # An upgrade makes the hook newer than the daemon too, but then the runtime is known already.
    return "nvidia" not in info["Runtimes"] and Path(hook).stat().st_ctime_ns > _daemon_identity()["started_ns"]


def _daemon_identity() -> dict[str, Any]:
    return {"pid": docker_pid(), "started_ns": host_path(PID_FILE).stat().st_mtime_ns}


def _needs_reload(settings: dict[str, Any], info: dict[str, Any]) -> bool:
    wants_default = settings.get("default-runtime") == "nvidia"
    return "nvidia" not in info["Runtimes"] or (wants_default and info["DefaultRuntime"] != "nvidia")


def _without_flags(lacking: dict[str, Any], arguments: str, info: dict[str, Any], path: Path) -> dict[str, Any]:
    """dockerd refuses to start when its file and its command line give the same setting."""
    in_force = {
        "runtimes": "nvidia" in info["Runtimes"],
        "default-runtime": info["DefaultRuntime"] == "nvidia",
        "features": True,  # CDI names are optional.
    }
    flagged = [key for key in lacking if re.search(rf" {_FLAGS[key]}[ =]", arguments)]
    for key in flagged:
        if not in_force[key]:
            raise DriverError(
                f'dockerd runs with {_FLAGS[key]}, so it would not start with "{key}" in {path}. '
                "Move that flag from docker.service into the file."
            )
    return {key: value for key, value in lacking.items() if key not in flagged}


def _validate(change: DockerChange) -> None:
    """A daemon may run on while its file has gone bad, and would not come back from a restart."""
    with tempfile.NamedTemporaryFile(suffix=".json") as draft:
        draft.write(daemon_json.encoded(change.settings))
        draft.flush()
        answer = run(["dockerd", "--validate", "--config-file", draft.name])
    if answer.returncode != 0:
        cause = answer.stderr.strip().replace(draft.name, str(change.path))
        raise DriverError(f"dockerd rejects {change.path}, which was left alone: {cause}")


def _version() -> tuple[int, int]:
    answer = run(["dockerd", "--version"])
    match = re.search(r"version v?(\d+)\.(\d+)", answer.stdout)
    if match is None:
        raise DriverError(f"`dockerd --version` names no version: {(answer.stdout + answer.stderr).strip()}")
    return int(match[1]), int(match[2])


def _info() -> dict[str, Any]:
    answer = run([*DOCKER, "info", "--format", "{{json .}}"], timeout=60)
    try:
        info = json.loads(answer.stdout)
    except ValueError:
        info = {}
    if not info.get("Runtimes"):
        cause = " ".join(info.get("ServerErrors") or ()) or answer.stderr.strip()
        raise DriverError(f"Docker runs, but `docker info` fails: {cause}")
    return info
