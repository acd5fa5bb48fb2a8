"""Simulated hosts as an Ansible inventory, and real ansible-playbook runs over them."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from gpusim.host import Host

PROJECT = Path(__file__).resolve().parents[3]
LIBRARIES = PROJECT / ".build" / "sim"
COLLECTIONS = PROJECT / ".build" / "collections"
SUMMARY = re.compile(r"^\d+ (?:changed|differs), .*$", re.MULTILINE)
RECAP = re.compile(r"^(\S+)\s+: (ok=.*)$", re.MULTILINE)


class Run(NamedTuple):
    returncode: int
    output: str

    @property
    def recap(self) -> dict[str, dict[str, int]]:
        """The play recap: recap["node1"]["changed"]."""
        return {
            host: {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", counts)}
            for host, counts in RECAP.findall(self.output)
        }

    @property
    def summary(self) -> str:
        """The line in which apply, plan or teardown counts its hosts."""
        return "".join(SUMMARY.findall(self.output))


def host_variables(host: Host) -> dict[str, Any]:
    return {
        "ansible_connection": "local",
        "ansible_python_interpreter": str(host.python),
        "ansible_pipelining": True,
        "ansible_become": False,
    }


class Fleet:
    def __init__(self, folder: Path, config: Path | None = None) -> None:
        self.folder = folder
        self.config = config
        self.hosts: dict[str, Host] = {}
        self.variables: dict[str, dict[str, Any]] = {}

    def add(self, name: str, host: Host, **variables: Any) -> Host:
        self.hosts[name] = host
        self.variables[name] = variables
        return host

    def inventory(self) -> Path:
        hosts = {name: {**host_variables(host), **self.variables[name]} for name, host in self.hosts.items()}
        path = self.folder / "inventory.json"
        path.write_text(json.dumps({"all": {"hosts": hosts}}, indent=2))
        return path

    def environment(self) -> dict[str, str]:
        """The caller's environment without their Ansible settings, which could add real hosts or become."""
        config = self.folder / "ansible.cfg"
        config.write_text("[defaults]\nforks = 10\n")
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")},
            "ANSIBLE_CONFIG": str(self.config or config),
            "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS),
            "ANSIBLE_HOME": str(self.folder / "ansible"),
            "ANSIBLE_REMOTE_TMP": str(self.folder / "ansible" / "remote"),
            "ANSIBLE_NOCOWS": "1",
            "LC_ALL": "C.UTF-8",
        }

    def play(
        self,
        playbook: str | Path | list[dict[str, Any]],
        *arguments: str,
        env: dict[str, str] | None = None,
        timeout: float = 600,
        **extra_vars: Any,
    ) -> Run:
        """Run a playbook given by name or path, a list of plays, or a list of tasks for every host."""
        if isinstance(playbook, list):
            are_plays = {"hosts", "ansible.builtin.import_playbook"} & set(playbook[0])
            plays = playbook if are_plays else [{"hosts": "all", "gather_facts": False, "tasks": playbook}]
            playbook = self.folder / "tasks.json"
            playbook.write_text(json.dumps(plays))
        command = [str(Path(sys.executable).with_name("ansible-playbook")), "-i", str(self.inventory()), str(playbook)]
        if extra_vars:
            command += ["-e", json.dumps(extra_vars)]
        finished = subprocess.run(
            [*command, *arguments],
            cwd=self.folder,
            env={**self.environment(), **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=timeout,
            check=False,
        )
        return Run(finished.returncode, finished.stdout)
