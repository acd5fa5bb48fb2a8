"""Every way into a change gets the same care, and a variable counts wherever Ansible lets it be set."""

import json

import pytest
import yaml
from gpusim import files

MIG = "slicewise.gpu.mig"


def play(**keywords):
    return [{"hosts": "all", "gather_facts": False, **keywords}]


def test_the_vars_of_an_imported_playbook_reach_the_triage(fleet, add):
    waiting, node = add("waiting"), add("node")
    waiting.start_job(0)
    apply = {"ansible.builtin.import_playbook": "slicewise.gpu.apply"}
    marker = fleet.folder / "had-its-turn"
    (fleet.folder / "before.yml").write_text(
        json.dumps([{"ansible.builtin.copy": {"content": "", "dest": str(marker)}}])
    )
    patient = {"gpu_hosts": "waiting", "mig_on_busy": "wait", "mig_busy_timeout": 1, "gpu_before_change": "before.yml"}

    fleet.play([{**apply, "vars": patient}])
    run = fleet.play([{**apply, "vars": {"gpu_hosts": "node", "gpu_slurm": True}}])

    assert marker.exists(), "only a busy host that will be waited for gets a turn"
    # The host has no Slurm, so counting the switch means leaving it alone.
    assert run.recap["node"]["failed"]
    assert "slurm" in run.output.partition("node ")[2].lower()
    assert waiting.journal() == node.journal() == []


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_an_inventory_may_list_the_controller(fleet, add, name):
    hosts = [add(name), add("other")]

    run = fleet.play("slicewise.gpu.apply", gpu_rollback_file="back.yml", gpu_serial="100%")

    assert run.summary == "2 changed, 0 unchanged, 0 deferred, 0 failed, 0 not reached", run.output
    assert [len(host.layout(0)) for host in hosts] == [3, 3]
    assert set(yaml.safe_load((fleet.folder / "back.yml").read_text())["all"]["hosts"]) == {name, "other"}


@pytest.mark.parametrize("strategy", ["linear", "free"])
def test_a_role_plans_again_and_goes_back_as_apply_does(fleet, add, install_systemd, strategy):
    good, contested, busy = add("good"), add("contested", mig_services=["rival"]), add("busy")
    install_systemd(contested).add("rival", seeds=[(0, "2g@0")])
    busy.start_job(0, name="trainer")
    role = {"role": MIG, "mig_layout": "all-4g", "tags": ["gpus"]}

    run = fleet.play(play(roles=[role], strategy=strategy), "--tags", "gpus")

    assert {name: host["failed"] for name, host in run.recap.items()} == {"good": 0, "contested": 1, "busy": 1}
    assert "Still short of its layout" in run.output
    assert "trainer" in run.output
    assert (good.layout(0), busy.journal()) == (["4g.24gb@0"], [])


def test_a_role_changes_no_device_behind_a_scheduler_that_it_cannot_ask(fleet, add, install_systemd):
    listed, switched_off, new = add("listed"), add("switched_off", gpu_slurm=False), add("new")
    for host in (listed, switched_off):
        install_systemd(host).add("slurmd")
        files.write_script(host.bin / "slurmd", "#!/bin/sh\nexit 1\n")

    fleet.play(play(roles=[MIG, "slicewise.gpu.slurm_gres"]))

    assert listed.journal() == []
    assert len(switched_off.layout(0)) == len(new.layout(0)) == 3


def test_a_role_can_be_called_again_and_from_the_sites_own_tasks(fleet, add):
    host = add("node")
    (fleet.folder / "before.yml").write_text(
        json.dumps([{"ansible.builtin.include_role": {"name": MIG}, "vars": {"mig_layout_override": "all-2g"}}])
    )
    again = {"ansible.builtin.include_role": {"name": MIG}, "vars": {"gpu_before_change": "before.yml"}}

    run = fleet.play([{"ansible.builtin.include_role": {"name": MIG}, "vars": {"mig_layout": "all-4g"}}, again])

    assert run.returncode == 0, run.output
    made = [entry["subject"] for entry in host.journal() if entry["action"] == "create_gi"]
    assert made == ["4g.24gb", "2g.12gb", "2g.12gb", "1g.6gb", "1g.6gb"]
