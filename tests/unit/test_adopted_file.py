"""The file that adopt writes gives every host its own variables back, as Ansible reads it, run after run."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.plugin_utils._adoption.clusters import clusters
from ansible_collections.slicewise.gpu.plugins.plugin_utils._adoption.earlier import read_earlier
from ansible_collections.slicewise.gpu.plugins.plugin_utils._adoption.fleet import combine
from ansible_collections.slicewise.gpu.plugins.plugin_utils._adoption.sources import parsed_file, variables_in
from ansible_collections.slicewise.gpu.plugins.plugin_utils._adoption.update import update
from ansible_collections.slicewise.gpu.plugins.plugin_utils._inventory_file import refuse_to_overwrite, replace_file

# As releases 1.1.0 and 1.2.0 wrote it.
FORMAT_1 = """\
# Written by slicewise.gpu.adopt.
# Add it to your own inventory with a second -i. It leaves out the variables that you set there.
---
gpu_adopted:
  vars:
    gpu_containers: true
  children:
    adopted_4x_a100:
      vars:
        mig_layout: all-1g.10gb
      hosts:
        'gpu[01:02]':
"""
OLD = {"gpu_containers": True, "mig_layout": "all-1g.10gb"}
NEW = {"mig_layout": "all-disabled"}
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


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gpu-adopted.yml"


def found(variables, **more):
    return {"variables": variables, "models": {"a100": 4}, "obstacles": [], "notes": [], "given": [], **more}


def adopt(path, readings, groups=()):
    """The controller's part of a run. Return what Ansible then reads from the file, by host."""
    inventory = {"all": ["gpu01", "gpu02", *readings], **dict.fromkeys(groups, ())}
    refuse_to_overwrite(path, [], "adopt")
    sources = [str(path.with_name("inventory.yml"))]
    earlier = read_earlier(path, {"groups": inventory, "ansible_inventory_sources": sources}, DataLoader())
    readings = {host: {**reading, "is_kept": earlier.keeps(host)} for host, reading in readings.items()}
    listed = {*earlier.kept.groups, *earlier.open.groups}
    plans = {host: {"_gpu_plan_mig": {"status": "converged", "summary": "no drift"}} for host in readings}
    fleet = combine(readings, clusters(readings, inventory["all"]), plans, listed)
    replace_file(path, update(fleet, earlier, readings, inventory)[0])
    result = parsed_file(path, DataLoader())
    return {host: variables_in(result, host) for host in result.hosts}


def test_names_and_values_survive_the_ranges_the_groups_and_a_later_run(path):
    variables = {name: {"gpu_slurm": True, "mig_layout": [{"gpus": "0-3", "instances": {"1g": 7}}]} for name in NAMES}
    variables["n10"]["slurm_gres_node_options"] = {"Features": "{{ 6 * 7 }} #a: b", "Port": "010", "Weight": 3}
    variables["no"]["mig_layout"] = "all-disabled"
    adopt(path, {name: found(variables[name], notes=["two\nlines"]) for name in NAMES})
    adopt(path, {"n9": found(variables["n9"])})

    command = [Path(sys.executable).with_name("ansible-inventory"), "-i", path, "--list"]
    read = json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL))["_meta"]["hostvars"]
    options = read["n10"]["slurm_gres_node_options"]
    options["Features"] = options["Features"]["__ansible_unsafe"]
    assert read == variables
    assert "g[098:100]" in path.read_text()


@pytest.mark.parametrize(
    "reading",
    [None, {"msg": "unreachable"}, found({"gpu_slurm": True}, obstacles=["A GPU is lost."]), found({}, models={})],
    ids=["left out", "unreachable", "broken", "without its driver"],
)
def test_a_host_that_was_not_read_keeps_its_entry_and_the_others_follow_their_gpus(path, reading):
    adopt(path, {"gpu01": found(OLD), "gpu02": found(OLD)})

    hosts = adopt(path, {"gpu02": found(NEW), "new01": found(NEW), **({"gpu01": reading} if reading else {})})

    assert hosts == {"gpu01": OLD, "gpu02": NEW, "new01": NEW}
    assert "adopted_4x_a100_layout2:" in path.read_text()


def test_a_host_with_something_in_the_way_still_loses_what_the_inventory_has_come_to_set(path):
    adopt(path, {"gpu01": found(OLD)})
    reading = found({}, given=["mig_layout"], obstacles=["apply would change its devices."])
    assert adopt(path, {"gpu01": reading}) == {"gpu01": {"gpu_containers": True}}


EDITS = {
    "a value": lambda text: text.replace("all-1g.10gb", "all-2g"),
    "a variable less": lambda text: text.replace("    gpu_containers: true\n", ""),
    "a comment on top": lambda text: "# Größe: ask the lab\n" + text,
    "a comment in a line": lambda text: text.replace("hosts:", "hosts:  # rack 4"),
    "no comments": lambda text: text[text.index("\ngpu_adopted:") :],
    "a host more": lambda text: text + "        gpu07: {mig_layout: all-3g}",
    "a group of its own": lambda text: text + "spare:\n  hosts: {gpu02: }\n  vars: {mig_allow_split: true}\n",
    "an anchor": lambda text: text.replace("layout: ", "layout: &small ") + "other: {vars: {mine: *small}}\n",
    "an indent": lambda text: "".join(f"  {line}" for line in text.replace("---\n", "").splitlines(True)),
    "carriage returns": lambda text: text.replace("\n", "\r"),
    "an end mark": lambda text: text + "...\n",
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("version", [1, 2])
def test_an_edited_file_stays_as_it_is_and_new_hosts_go_below(path, version, edit):
    path.write_text(FORMAT_1) if version == 1 else adopt(path, {"gpu01": found(OLD), "gpu02": found(OLD)})
    edited = edit(path.read_text()).encode()
    path.write_bytes(edited)
    inventory = parsed_file(path, DataLoader())
    before = {host: variables_in(inventory, host) for host in inventory.hosts}

    adopt(path, {"new01": found(OLD)})
    hosts = adopt(path, {name: found(NEW) for name in ("gpu01", "gpu02", "new01", "new02")})

    assert hosts == {**before, "new01": NEW, "new02": NEW}
    lines = iter(path.read_bytes().splitlines())
    assert all(line in lines for line in edited.splitlines() if b"format 2" not in line and line != b"...")
    assert path.with_name("gpu-adopted.yml.bak").read_bytes() == edited
    assert b"new01" in path.with_name("gpu-adopted.yml.2.bak").read_bytes()


def test_a_run_that_finds_nothing_new_writes_nothing_and_a_private_file_stays_private(path):
    for _run in range(2):
        adopt(path, {"gpu01": found(OLD, notes=["A note."])})
    assert list(path.parent.iterdir()) == [path]
    path.chmod(0o600)

    adopt(path, {"gpu01": found(OLD)})

    assert "A note" not in path.read_text()
    assert [file.stat().st_mode & 0o777 for file in path.parent.iterdir()] == [0o600, 0o600]


def test_a_remark_among_the_findings_stays(path):
    adopt(path, {"gpu01": found(OLD, notes=["A note."])})
    path.write_text(path.read_text().replace("A note.", "A note. Ticket 12"))
    adopt(path, {"gpu01": found(OLD)})
    assert "Ticket 12" in path.read_text()


@pytest.mark.parametrize("where", ["inventory", "group_vars"])
def test_a_group_that_the_operator_refers_to_keeps_its_hosts(path, where):
    adopt(path, {"gpu01": found(OLD)})
    if where == "group_vars":
        (path.parent / "group_vars").mkdir()
        (path.parent / "group_vars/adopted_4x_a100.yml").write_text("mig_layout: all-2g\n")

    adopt(path, {"new01": found(NEW), "new02": found(NEW)}, ["adopted_4x_a100"] * (where == "inventory"))

    assert [host.name for host in parsed_file(path, DataLoader()).groups["adopted_4x_a100"].hosts] == ["gpu01"]


def test_a_second_file_shares_no_group_with_the_first(path):
    adopt(path, {"new01": found(NEW)}, ["gpu_adopted", "adopted_4x_a100"])
    assert {"gpu_adopted", "adopted_4x_a100"}.isdisjoint(parsed_file(path, DataLoader()).groups)
    assert "Use this file beside theirs" in path.read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FORMAT_1.replace("      hosts:", "\thosts:").encode(), "Ansible cannot read"),
        (f"<<<<<<< HEAD\n{FORMAT_1}=======\n>>>>>>> theirs\n".encode(), "Ansible cannot read"),
        (FORMAT_1.replace("'gpu[01:02]':", "- gpu01").encode(), "Ansible cannot read"),
        (FORMAT_1.encode("utf-16"), "no longer UTF-8"),
        (b'{"gpu_adopted": {"hosts": {"gpu01": null}}}', "without braces"),
    ],
)
def test_a_file_that_cannot_be_added_to_is_left_as_it_is(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(Invalid, match=cause):
        adopt(path, {"new01": found(NEW)})
    assert {file.read_bytes() for file in path.parent.iterdir()} == {content}


@pytest.mark.parametrize("remark", ["", "# mine\n"])
def test_a_new_slurm_node_shares_the_clients_of_earlier_runs(path, remark):
    client = {"cluster": "a", "runs_slurmctld": False, "runs_slurmd": True, "has_files": True}
    node = {**client, "is_gpu_node": True, "controller": "head", "folder": "/etc/slurm", "node": "n", "nodes": "n"}
    adopt(path, {"gpu01": found(OLD, slurm=node), "cpu01": found({}, slurm=client)})
    path.write_text(path.read_text() + remark)

    assert adopt(path, {"new01": found(NEW, slurm=node)})["new01"]["slurm_gres_clients"] == ["adopted_clients_of_a"]
    adopt(path, {"new01": found(NEW, slurm=node), "cpu02": found({}, slurm=client)})

    clients = parsed_file(path, DataLoader()).groups["adopted_clients_of_a"].hosts
    assert sorted(host.name for host in clients) == ["cpu01", "cpu02"]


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
