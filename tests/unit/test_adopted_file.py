"""The file that adopt writes gives every host its own variables back, as Ansible reads it."""

import json
import subprocess
import sys
from pathlib import Path

from ansible_collections.slicewise.gpu.plugins.plugin_utils._adoption.clusters import clusters
from ansible_collections.slicewise.gpu.plugins.plugin_utils._adoption.findings import Fleet
from ansible_collections.slicewise.gpu.plugins.plugin_utils._adoption.text import inventory_text

NAMES = [
    "n9",
    "n10",
    "n11",
    "g098",
    "g099",
    "g100",
    "g1.example.org",
    "g2.example.org",
    "7",
    "8",
    "no",
    "10.0.0.1",
    "::1",
]


def test_names_and_values_survive_the_ranges_and_the_groups(tmp_path):
    variables = {name: {"gpu_slurm": True, "mig_layout": [{"gpus": "0-3", "instances": {"1g": 7}}]} for name in NAMES}
    variables["n10"]["slurm_gres_node_options"] = {"Features": "{{ 6 * 7 }} #a: b", "Port": "010", "Weight": 3}
    variables["no"]["mig_layout"] = "all-disabled"
    fleet = Fleet(variables, {name: {"a100": 4} for name in NAMES}, notes={"two\nlines": ["n9"]})
    path = tmp_path / "gpu-adopted.yml"
    path.write_text(inventory_text(fleet))

    command = [Path(sys.executable).with_name("ansible-inventory"), "-i", path, "--list"]
    read = json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL))["_meta"]["hostvars"]
    options = read["n10"]["slurm_gres_node_options"]
    options["Features"] = options["Features"]["__ansible_unsafe"]
    assert read == variables
    assert "g[098:100]" in path.read_text()


def test_a_cluster_takes_no_host_of_another_as_its_client():
    def host(cluster="a", **told):
        return {"slurm": {"cluster": cluster, "runs_slurmctld": False, "runs_slurmd": False, "has_files": True, **told}}

    node = {"is_gpu_node": True, "controller": "main", "folder": "/etc/slurm", "node": "n1", "nodes": "n[1-2]"}
    readings = {
        "n1": host(**node),
        "backup": host(runs_slurmctld=True),
        "main.example.org": host(runs_slurmctld=True),
        "login": host(),
        "other": host("b"),
        "away": {"msg": "unreachable"},
    }
    (found,) = clusters(readings, list(readings)).values()
    assert (found.controller, found.clients, found.unread_nodes) == ("main.example.org", ["backup", "login"], ["n2"])
