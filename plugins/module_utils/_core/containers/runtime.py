"""What the module container_runtime does: plan the toolkit, Docker, CDI and boot unit, then carry that out."""

from __future__ import annotations

import json
import re
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..base.containers import legacy_gpu_containers
from ..base.engines import docker_pid, snap_warnings
from ..base.errors import Busy, DriverError, GpuError, Invalid
from ..base.host import run
from ..base.records import host_lock
from ..base.values import clean, shown
from ..gpus.exclusion import Exclusion
from ..nvidia.devices import Device, live_devices, parents
from ..nvidia.driver import read_gpus
from ..packages.sources import respell
from ..run import followers
from ..run.plans import follower_plan
from .boot import UNIT
from .cdi import CdiChange, plan_cdi
from .docker import HOOK, DockerChange, note_hookless_daemon, plan_docker
from .named_spec import NamedSpecChange, plan_named_spec
from .nvidia_specs import renew

INSTALL = "install the NVIDIA Container Toolkit"
RENEW = "give the CDI specs the names that an interrupted run took away"
RESPELL = "give the toolkit's apt source an address that clashes with no other"


def plan(options: Mapping[str, Any]) -> dict[str, Any]:
    return follower_plan(lambda: converge(options, check_mode=True), absent=toolkit_is_missing())


def converge(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    version, excluded = _release(options["toolkit_version"]), Exclusion.of(options)
    with nullcontext() if check_mode else host_lock():
        gpus = read_gpus(excluded)
        if not gpus:
            return _result([], [], None)
        devices = live_devices(gpus)
        docker = plan_docker(options["default_runtime"], options["allow_restart"]) if options["docker"] else None
        renewals = [RENEW] if followers.NVIDIA_CDI in followers.lagging() and not toolkit_is_missing(version) else []
        warnings = renew() if renewals and not check_mode else []
        cdi, named = plan_cdi(devices, parents(gpus)), plan_named_spec(devices)
        boot_content: dict[str, Any] | None = {} if options["persist"] else None
        actions = [*renewals, *(docker.actions if docker else ()), *cdi.actions, *named.actions]
        # The install step, which corrects it too, does not run again on a host that has the toolkit.
        if respell("slicewise-nvidia-container-toolkit", check_mode):
            actions.append(RESPELL)
        if UNIT.drift(boot_content, options["shipped"], excluded.names):
            actions.append(f"{'install' if options['persist'] else 'remove'} {UNIT.service}")
        result = {**_result(actions, devices, docker), "diff": _diff(docker, cdi, named)}
        result["warnings"] += warnings + (snap_warnings() if options["docker"] else [])

        if toolkit_is_missing(version):
            _refuse_harmful_install(options["allow_restart"])
            if not check_mode and not shutil.which(HOOK):
                note_hookless_daemon()
            # The rest waits for the toolkit. Its warnings would come twice.
            return {
                **result,
                "changed": check_mode,
                "install_required": True,
                "actions": [INSTALL, *actions],
                "warnings": [],
            }
        if check_mode or not actions:
            return result
        try:
            # The spec first: a restart of Docker starts containers that look names up in it.
            try:
                cdi.carry_out()
            finally:
                named.carry_out()
            result["warnings"] += UNIT.converge(boot_content, options["shipped"], excluded.names, False).get(
                "warnings", []
            )
            if docker:
                docker.carry_out()
        except GpuError as error:
            error.details["changed"] = True
            raise
        return result


def _result(actions: list[str], devices: Sequence[Device], docker: DockerChange | None) -> dict[str, Any]:
    put_off = docker.restart_put_off if docker else ""
    engines = {"docker": docker is not None and docker_pid(), "podman": shutil.which("podman")}
    return {
        "changed": bool(actions),
        "actions": actions,
        "devices": [{"selector": device.selector, "uuid": device.uuid} for device in devices],
        "engines": [name for name, usable in engines.items() if usable],
        "install_required": False,
        "restart_required": bool(put_off),
        "stops_containers": bool(docker and docker.stops_containers),
        "warnings": list(filter(None, (put_off, docker and docker.cdi_warning))),
    }


def _diff(docker: DockerChange | None, cdi: CdiChange, named: NamedSpecChange) -> list[dict[str, str]]:
    """The diff of the specs and of daemon.json. Of that it shows only additions, since the rest can hold passwords."""
    parts = []
    if docker and docker.additions:
        added = json.dumps(docker.additions, indent=4)
        parts.append({"before": "", "after": f"{added}\n", "after_header": f"added to {docker.path}"})
    if cdi.rewrite:
        names = [name for device in cdi.live for name in (device.selector, device.uuid)]
        parts.append(_names_diff(cdi.names_before, names, cdi.target))
    if named.is_due:
        parts.append(_names_diff(named.names_before, [str(device.name) for device in named.named], named.path))
    return parts


def _names_diff(old: Sequence[str], new: Sequence[str], path: Path) -> dict[str, str]:
    before, after = ("".join(f"{name}\n" for name in sorted(set(side) - {"all"})) for side in (old, new))
    return {"before": before, "after": after, "after_header": f"devices in {path}"}


def _release(value: str) -> str:
    """Drop the package's revision, which nvidia-ctk does not report."""
    match = re.fullmatch(r"v?(\d+\.\d+\.\d+(?:~rc\.\d+)?)(?:-\d+)?", clean(value))
    if match is None and clean(value):
        raise Invalid(f"The toolkit's version must be written like 1.18.0 or 1.18.0-1, not {shown(value)}.")
    return match[1] if match else ""


def toolkit_is_missing(version: str = "") -> bool:
    if not (shutil.which("nvidia-ctk") and shutil.which(HOOK)):
        return True
    if not version:
        return False
    answer = run(["nvidia-ctk", "--version"])
    installed = re.search(r"version (\S+)", answer.stdout)
    if installed is None:
        raise DriverError(f"`nvidia-ctk --version` names no version: {(answer.stdout + answer.stderr).strip()}")
    return installed[1].replace("-", "~") != version


def _refuse_harmful_install(allow_restart: bool) -> None:
    exposed = [] if allow_restart else legacy_gpu_containers()
    if exposed:
        raise Busy(
            f"Installing the toolkit's packages reloads systemd, which would take the GPUs from {', '.join(exposed)}. "
            "Run again when they have ended, or set `container_runtime_allow_restart: true`."
        )
