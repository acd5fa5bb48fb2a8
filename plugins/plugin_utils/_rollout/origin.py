"""Which run this is, for the hosts' history, and the command that undoes it."""

from __future__ import annotations

import getpass
import os
import shlex
import socket
from contextlib import suppress
from typing import Any, Mapping, Sequence

from ...module_utils._core.base.values import clean
from ...module_utils._core.run.runs import new_id
from .cast import DOOR
from .participant import REBALANCE, ROLLBACK, SELFTEST, TEARDOWN
from .registry import BY_NAME

# Made on import, which Ansible does once, before it forks a worker for each host.
RUN = new_id()
MOST_HOSTS_NAMED = 20

_PLAYBOOKS = {REBALANCE: "rebalance", ROLLBACK: "rollback", SELFTEST: "selftest", TEARDOWN: "teardown"}


def origin(variables: Mapping[str, Any], module: str) -> dict[str, Any]:
    return {
        "run": RUN,
        "playbook": _playbook(variables)
        if any(flag in variables for flag in ("_gpu_step", *_PLAYBOOKS))
        else f"module {module.rpartition('.')[2]}",
        "user": variables.get("awx_user_name") or _user(),
        "controller": socket.gethostname(),
    }


def undo_line(variables: Mapping[str, Any], hosts: Sequence[str]) -> str:
    if not hosts:
        return f"Run {RUN} has nothing to undo."
    pattern = clean(variables.get("gpu_hosts") or "all") if hosts[MOST_HOSTS_NAMED:] else ",".join(hosts)
    sources = [word for source in variables.get("ansible_inventory_sources", ()) for word in ("-i", str(source))]
    options = ["-e", f"gpu_hosts={pattern.replace(' ', '')}", "-e", f"gpu_rollback_run={RUN}"]
    command = shlex.join(["ansible-playbook", *sources, "--become", "slicewise.gpu.rollback", *options])
    return f"Run {RUN}. To undo it: {command}"


def _playbook(variables: Mapping[str, Any]) -> str:
    if DOOR in variables:
        return f"role {BY_NAME[variables[DOOR]].role.rpartition('.')[2]}{'_teardown' if TEARDOWN in variables else ''}"
    return next((name for flag, name in _PLAYBOOKS.items() if flag in variables), "apply")


def _user() -> str | None:
    with suppress(KeyError, OSError):  # A container may run under an id that has no name.
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return None
