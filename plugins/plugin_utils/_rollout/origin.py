"""Which run this is, for the hosts' history, and the command that undoes it."""

from __future__ import annotations

import getpass
import os
import shlex
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping, Sequence

from ansible import constants

from ...module_utils._core.base.values import clean
from ...module_utils._core.run.runs import new_id
from .policy import VARIABLE, Layouts, Policy
from .registry import BY_NAME
from .selection import ENTRY

MOST_HOSTS_NAMED = 20


def run_id() -> str:
    """The same in every worker of one ansible-playbook, since they share its temporary folder."""
    link = Path(constants.DEFAULT_LOCAL_TMP, "slicewise-run")
    with suppress(FileExistsError):
        link.symlink_to(new_id())
    return os.readlink(link)


def origin(variables: Mapping[str, Any], module: str) -> dict[str, Any]:
    is_alone = "_gpu_step" not in variables and VARIABLE not in variables
    return {
        "run": run_id(),
        "playbook": f"module {module.rpartition('.')[2]}" if is_alone else _playbook(variables),
        "user": variables.get("awx_user_name") or _user(),
        "controller": socket.gethostname(),
    }


def undo_line(variables: Mapping[str, Any], hosts: Sequence[str]) -> str:
    if not hosts:
        return f"Run {run_id()} has nothing to undo."
    pattern = clean(variables.get("gpu_hosts") or "all") if hosts[MOST_HOSTS_NAMED:] else ",".join(hosts)
    command = undo_command(variables.get("ansible_inventory_sources", ()), pattern.replace(" ", ""), run_id())
    return f"Run {run_id()}. To undo it: {command}"


def undo_command(inventories: Sequence[str], hosts: str, run: str) -> str:
    sources = [word for source in inventories for word in ("-i", str(source))]
    options = ["-e", f"gpu_hosts={hosts}", "-e", f"gpu_rollback_run={run}"]
    return shlex.join(["ansible-playbook", *sources, "--become", "slicewise.gpu.rollback", *options])


def _playbook(variables: Mapping[str, Any]) -> str:
    policy = Policy.of(variables)
    if ENTRY in variables:
        return f"role {BY_NAME[variables[ENTRY]].role}{'_teardown' if policy.layouts is Layouts.WHOLE else ''}"
    return policy.name


def _user() -> str | None:
    with suppress(KeyError, OSError):  # A container may run under an id that has no name.
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return None
