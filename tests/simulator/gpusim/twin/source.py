"""The real inventory: read by Ansible, and cut down to what is known to reach nothing."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Collection, Dict, Iterable, Sequence

Variables = Dict[str, Any]

# The variables that only say what the GPUs should be, and how a roll-out gets there.
CARRIED = frozenset(
    """
    ansible_group_priority gpu_change_timeout gpu_exclude gpu_fail_on_drift gpu_max_unavailable gpu_serial
    gpu_settings gpu_settings_override gpu_settings_persist gpu_wave mig_allow_reboot mig_allow_split mig_busy_timeout
    mig_demand mig_layout mig_layout_override mig_on_busy mig_parted_file mig_parted_label mig_persist mig_protect
    mig_reboot_timeout mig_services mig_waiting
    """.split()  # noqa: SIM905
)
# Connections, hooks and neighbouring systems. No template and no --keep brings one along.
_BARRED = re.compile(
    r"(ansible|amd_partition|container_runtime|dcgm|kubernetes_node|monitoring|slurm_gres|_gpu)_.*"
    r"|gpu_(slurm.*|kubernetes|containers|dcgm|hosts|.+_change|.+_file|report_dir|plan_digests|require_plan)"
)
_TEMPLATE = re.compile(r"\{[{%].*[}%]\}", re.DOTALL)
_LOOKUP = re.compile(r"\b(lookup|query|q)\s*\(")


def is_barred(name: str) -> bool:
    return name not in CARRIED and bool(_BARRED.fullmatch(name))


class Source:
    """The groups and the carried variables, for the given hosts."""

    def __init__(
        self, paths: Sequence[str], options: Sequence[str], hosts: Collection[str], keep: Collection[str]
    ) -> None:
        for path in paths:
            if not os.path.exists(path):
                raise FileNotFoundError(f"The inventory {path} does not exist.")
        arguments = [*(word for path in paths for word in ("-i", path)), *options]
        with ThreadPoolExecutor() as pool:
            merged, exported = pool.map(_listing, (arguments, [*arguments, "--export"]))
        first = Path(paths[0]).absolute()
        self._folder = str(first if first.is_dir() else first.parent)
        own, final = (listing.pop("_meta")["hostvars"] for listing in (exported, merged))
        self.known_hosts = {host for group in exported.values() for host in group.get("hosts", ())}
        scopes = [group.get("vars", {}) for group in exported.values()] + [own.get(host, {}) for host in hosts]
        self._names = _needed([final.get(host, {}) for host in hosts], keep)
        defined = {name for scope in scopes for name in scope}
        if unknown := sorted(set(keep) - defined):
            raise ValueError(f"--keep names {', '.join(unknown)}, which the inventory does not set.")
        self.left_out = defined - self._names
        self.groups: dict[str, Variables] = {
            name: {
                "hosts": [host for host in group.get("hosts", ()) if host in hosts],
                "children": group.get("children", []),
                "vars": self._carried(group.get("vars", {})),
            }
            for name, group in exported.items()
        }
        self.values = {host: self._carried(final.get(host, {})) for host in hosts}
        self.host_vars = {host: self._own(host, own.get(host, {})) for host in hosts}

    def _carried(self, variables: Variables) -> Variables:
        """A lookup that is left here has been outranked on every host."""
        wanted = ((name, value) for name, value in variables.items() if name in self._names)
        return {name: self._moved(value) for name, value in wanted if not _LOOKUP.search(" ".join(_templates(value)))}

    def _moved(self, value: Any) -> Any:
        """`inventory_dir` goes on meaning the real inventory's folder."""
        if isinstance(value, list):
            return [self._moved(item) for item in value]
        if isinstance(value, dict) and "__ansible_unsafe" not in value:
            return {key: self._moved(item) for key, item in value.items()}
        if not isinstance(value, str):
            return value
        word, folder = re.compile(r"(?<![\w.'\"])inventory_dir\b"), json.dumps(self._folder, ensure_ascii=False)
        return _TEMPLATE.sub(lambda template: word.sub(lambda __: folder, template[0]), value)

    def _own(self, host: str, own: Variables) -> Variables:
        """A file under group_vars outranks every group of an inventory file. The host keeps what won that way."""
        depths = {"all": 0}
        queue = ["all"]
        while queue:
            name = queue.pop()
            for child in self.groups.get(name, {}).get("children", ()):
                if depths.get(child, 0) <= depths[name]:
                    depths[child] = depths[name] + 1
                    queue.append(child)
        inherited: Variables = {}
        ranks = {
            name: (depths[name], int(group["vars"].get("ansible_group_priority", 1)), name)
            for name, group in self.groups.items()
            if name == "all" or self._has(name, host)
        }
        for name in sorted(ranks, key=ranks.__getitem__):
            inherited.update(self.groups[name]["vars"])
        values = self.values[host].items()
        return {name: value for name, value in values if name in own or inherited.get(name, ...) != value}

    def _has(self, name: str, host: str) -> bool:
        group = self.groups.get(name)
        return bool(group and (host in group["hosts"] or any(self._has(child, host) for child in group["children"])))


def _needed(scopes: Sequence[Variables], keep: Iterable[str]) -> set[str]:
    """The carried names, and the site's own that their templates use. A lookup could run anything, so it is refused."""
    templates: dict[str, list[str]] = {}
    for scope in scopes:
        for name, value in scope.items():
            templates.setdefault(name, []).extend(_templates(value))
    queue = sorted(CARRIED.union(keep).intersection(templates))
    for name in queue:
        text = " ".join(templates[name])
        if _LOOKUP.search(text):
            raise ValueError(
                f"`{name}` calls a lookup, which could reach the real site from the twin. "
                "Give the hosts a plain value for it in a further inventory, with a second -i."
            )
        used = set(re.findall(r"\w+", text)).intersection(templates).difference(queue)
        queue += sorted(other for other in used if not is_barred(other))
    return set(CARRIED).union(queue, keep)


def _templates(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [] if "__ansible_unsafe" in value else list(value.values())
    if isinstance(value, list):
        return [template for item in value for template in _templates(item)]
    return _TEMPLATE.findall(value) if isinstance(value, str) else []


def _listing(arguments: Sequence[str]) -> Variables:
    path = os.pathsep.join((os.path.dirname(sys.executable), os.environ.get("PATH", "")))
    program = shutil.which("ansible-inventory", path=path)
    if not program:
        raise FileNotFoundError("-i needs ansible-inventory, which is not on PATH. Install ansible-core.")
    finished = subprocess.run(
        [program, "--list", *arguments],
        env={**os.environ, "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true", "ANSIBLE_VERBOSITY": "0"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if finished.returncode:
        raise ValueError(f"Ansible cannot read the inventory:\n{finished.stderr.strip()}")
    return json.loads(finished.stdout)
