"""What Docker and Podman call their containers."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Mapping

from .errors import DriverError
from .host import host_path, read_text, run
from .processes import process_name

DOCKER = ("docker", "--host", "unix:///run/docker.sock")
PID_FILE = "/run/docker.pid"

_SNAP_FILES = ("/run/snap.docker/docker.pid", "/snap/docker/current")
_NAMING_SECONDS = 15


def docker_pid() -> int | None:
    """Find a running dockerd without touching its socket, which would start it."""
    pid = read_text(host_path(PID_FILE)) or ""
    return int(pid) if pid.isdigit() and process_name(int(pid)) == "dockerd" else None


def snap_warnings() -> list[str]:
    if not any(host_path(path).exists() for path in _SNAP_FILES):
        return []
    return [
        "Docker is installed as a snap, which has its own daemon.json and its own copy of NVIDIA's toolkit. It is not "
        "configured. Run `snap restart docker` after a change of slices, or install Docker from packages."
    ]


def restarting_cdi_containers() -> list[str]:
    """Docker's containers that have a CDI device and are meant to come back with the daemon."""
    ids = re.findall(r"^\w{12}$", run([*DOCKER, "ps", "--all", "--quiet"], _NAMING_SECONDS).stdout, re.MULTILINE)
    form = "{{.Name}} {{.HostConfig.RestartPolicy.Name}}{{range .HostConfig.DeviceRequests}} {{.Driver}}{{end}}"
    answer = run([*DOCKER, "container", "inspect", "--format", form, *ids]).stdout if ids else ""
    return re.findall(r"^/(\S+) (?:always|unless-stopped) (?:.* )?cdi\b", answer, re.MULTILINE)


def names_and_images(cgroups: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Ask about containers, given by id. Both are blank where no engine answers."""
    podman = [container_id for container_id, cgroup in cgroups.items() if "libpod" in cgroup]
    docker = [container_id for container_id in cgroups if container_id not in podman] if docker_pid() else []
    found = dict.fromkeys(cgroups, ("", ""))
    for engine, ids in ((DOCKER, docker), (("podman",), podman)):
        command = [*engine, "container", "inspect", "--format", "{{.Id}} {{.Name}} {{.Config.Image}}", *ids]
        with suppress(DriverError):
            answer = run(command, _NAMING_SECONDS).stdout if ids else ""
            for container_id, name, image in re.findall(r"^(\w{64}) /?(\S+) (\S*)$", answer, re.MULTILINE):
                found[container_id] = name, image
    return found
