"""The text of a twin's inventory."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import yaml

from gpusim.twin.source import Source, Variables

HEADER = """\
# A twin, written by `gpusim twin`. Use it in place of the real inventory.
# Its `ssh` programs open no connection: they run modules on the simulated hosts.
"""
# When no task may run, and why. `_twin` is the twin's folder.
REFUSALS = {
    "ansible_inventory_sources | map('realpath') | reject('match', _twin | regex_escape ~ '/') | list": (
        "A twin takes no inventory from outside its folder, which could bring real hosts. "
        "Copy a file of layouts into the folder, or give it to gpusim twin with -i."
    ),
    "lookup('ansible.builtin.config', 'CACHE_PLUGIN').split('.')[-1] != 'memory'": (
        "The fact cache would keep simulated facts under the names of real hosts. Set ANSIBLE_CACHE_PLUGIN=memory."
    ),
    (
        "inventory_hostname not in ['localhost', '127.0.0.1', '::1'] and (ansible_connection != 'ssh' or "
        "[ansible_ssh_executable, kubernetes_node_kubeconfig | default(_twin ~ '/')] "
        "| reject('match', _twin | regex_escape ~ '/') | list)"
    ): (
        "A connection or a kubeconfig from -e, a play or host_vars outranks that of the twin, "
        "and could reach the real site. Leave it out."
    ),
}
TAGS = {"__ansible_vault": ("!vault", "|"), "__ansible_unsafe": ("!unsafe", '"')}


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):
    def ignore_aliases(self, data: Any) -> bool:
        return True  # Or an edit of one host would change others.


def _represent(dumper: _Dumper, mapping: Mapping[str, Any]) -> yaml.Node:
    """ansible-inventory gives vaulted and unsafe text as a map of one key."""
    for key, (tag, style) in TAGS.items():
        if list(mapping) == [key]:
            return dumper.represent_scalar(tag, mapping[key], style)
    return dumper.represent_dict(mapping)


_Dumper.add_representer(dict, _represent)


def _path(path: Path) -> Any:
    return {"__ansible_unsafe": str(path)} if "{" in str(path) else str(path)


def _fence(folder: Path, host: Path) -> Variables:
    """Set on each host, where it outranks the group_vars beside a playbook."""
    return {
        "ansible_connection": "ssh",
        "ansible_host": "twin.invalid",
        "ansible_ssh_executable": _path(host / "ssh"),
        "ansible_ssh_transfer_method": "piped",
        "ansible_python_interpreter": _path(host / "python"),
        "ansible_pipelining": True,
        "ansible_ssh_pipelining": True,
        "ansible_become": False,
        **dict.fromkeys(("gpu_slurm", "gpu_kubernetes", "gpu_containers", "gpu_dcgm"), False),
        **dict.fromkeys(("gpu_before_change", "gpu_after_change", "slurm_gres_config_tasks"), ""),
        # A named file outranks KUBECONFIG, K8S_AUTH_* and ~/.kube/config. This one never exists.
        "kubernetes_node_kubeconfig": _path(host / "a-twin-has-no-cluster"),
        # The real fleet's files stay as they are.
        "gpu_report_dir": _path(folder / "gpu-report"),
        "gpu_adopt_file": _path(folder / "gpu-adopted.yml"),
        "gpu_selftest_file": _path(folder / "gpu-selftest.json"),
        "gpu_capacity_file": _path(folder / "gpu-capacity.yml"),
    }


def _guard() -> str:
    """For a variable that Ansible evaluates before every task on every host, and that no connection of a twin reads.

    An error in parsing would not do: Ansible would warn, and go on with the real inventory alone.
    """
    return "".join(
        f"{{% if {case} %}}{{{{ undef() | mandatory('{why}') }}}}{{% endif %}}" for case, why in REFUSALS.items()
    )


def inventory_text(folder: Path, hosts: Mapping[str, Path], nowhere: Path, source: Source | None) -> str:
    """A host that a task delegates to, and that the twin lacks, gets the variables of `all`: the `ssh` in nowhere."""
    groups: dict[str, Variables] = {"all": {}}
    for name, group in source.groups.items() if source else ():
        children = [child for child in group["children"] if child != "ungrouped"]
        members = {"children": dict.fromkeys(children), "hosts": dict.fromkeys(group["hosts"])}
        groups[name] = {key: value for key, value in {"vars": group["vars"], **members}.items() if value}
    everywhere = {
        "ansible_connection": "ssh",
        "ansible_ssh_executable": _path(nowhere / "ssh"),
        "ansible_ssh_transfer_method": "piped",
        "ansible_docker_extra_args": _guard(),
        "_twin": _path(folder),
    }
    groups["all"]["vars"] = {**groups["all"].get("vars", {}), **everywhere}
    groups["all"]["hosts"] = {
        name: {**(source.host_vars[name] if source else {}), **_fence(folder, host)} for name, host in hosts.items()
    }
    return HEADER + yaml.dump(groups, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
