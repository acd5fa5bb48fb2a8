"""A roll-out that meets arriving work, a hung driver, a full disk, a dead GPU, or what a killed run left."""

import json
import re
import sys
from pathlib import Path

import pytest
import yaml
from gpusim.workloads import add_slurm_job, occupy, slurm_gpus
from mig_checks import before_write

HALVES, WHOLE = ["2g.12gb@0", "2g.12gb@2"], ["4g.24gb@0"]


@pytest.fixture
def node(fleet, make_host, install_systemd):
    """Two A30s in halves that are to become whole, under DCGM."""
    host = fleet.add("node", make_host("a30", "a30"), mig_layout="all-4g")
    for gpu in range(2):
        host.seed(gpu, *HALVES)
    host.systemd = install_systemd(host)
    host.systemd.add("nvidia-dcgm")
    return host


def stored(host):
    layout = json.loads((host.root / "var/lib/slicewise/boot/mig.json").read_text())["layout"]
    by_gpu = {gpu: entry["instances"] for entry in layout for gpu in entry["gpus"]}
    return [[f"{one['profile']}@{one['start']}" for one in by_gpu[gpu]] for gpu in sorted(by_gpu)]


def test_work_that_arrives_defers_its_host_and_the_roll_out_goes_on(fleet, node, add):
    other = add("other", mig_layout="all-4g")

    with before_write(node, 2, lambda: occupy(node, "container", 1, 2)):
        run = fleet.play("slicewise.gpu.apply")

    assert node.layouts() == stored(node) == [WHOLE, HALVES]
    assert len(node.journal()) == 6
    assert node.systemd.active() == ["nvidia-dcgm.service"]
    assert other.layouts() == [WHOLE]
    assert run.summary == "1 changed, 0 unchanged, 1 deferred, 0 failed, 0 not reached"
    assert "container trainer" in run.output.partition("node deferred: ")[2]


def test_plan_says_who_blocks_until_when_and_which_selectors_match_nothing(fleet, node, add):
    other = add("other")
    about = {"SLURM_JOB_USER": "ml", "SLURM_JOB_START_TIME": "1800000000", "SLURM_JOB_END_TIME": "1800000060"}
    add_slurm_job(node, 12, {**slurm_gpus((0, node.uuid(0, 0))), **about})
    fleet.variables["node"]["gpu_slurm"] = False

    run = fleet.play("slicewise.gpu.plan", mig_protect=[other.uuid(0)[:12], "MIG-0badc0de"], gpu_exclude="0000:99:00.0")

    assert "Slurm job 12 (user ml, until 2027-01-15T08:01:00Z)" in run.output.partition("node would be deferred: ")[2]
    unmatched = re.findall("(.*) matches nothing on any host", run.output)
    assert unmatched == ["`mig_protect` entry MIG-0badc0de", "`gpu_exclude` entry 0000:99:00.0"]
    assert "excludes" not in run.output


def test_a_hung_driver_fails_its_host_and_the_next_run_saves_the_layout_from_before(fleet, node):
    node.inject("pause", write=4)
    run = fleet.play("slicewise.gpu.apply", gpu_change_timeout=3)
    node.inject("none")

    assert len(node.journal()) == 3
    assert run.summary == "0 changed, 0 unchanged, 0 deferred, 1 failed, 0 not reached"
    assert "the driver hung when asked to destroy" in run.output.partition("node failed: ")[2]
    assert node.systemd.active() == ["nvidia-dcgm.service"]

    rollback = fleet.folder / "rollback.yml"
    assert fleet.play("slicewise.gpu.apply", gpu_rollback_file=str(rollback)).returncode == 0
    assert node.layouts() == [WHOLE, WHOLE]
    assert not (node.root / "var/lib/slicewise/interrupted.json").exists()
    (saved,) = yaml.safe_load(rollback.read_text())["all"]["hosts"].values()
    fleet.play("slicewise.gpu.apply", **saved)
    assert node.layouts() == [HALVES, HALVES]


def test_the_layout_from_before_outlasts_a_run_that_ends_after_the_devices(fleet, node):
    (fleet.folder / "after.json").write_text(json.dumps([{"ansible.builtin.meta": "end_play"}]))
    rollback = fleet.folder / "rollback.yml"
    fleet.play("slicewise.gpu.apply", gpu_after_change=str(fleet.folder / "after.json"))
    assert node.layouts() == [WHOLE, WHOLE]

    (fleet.folder / "after.json").write_text(json.dumps([{"ansible.builtin.debug": {}}]))
    fleet.play(
        "slicewise.gpu.apply", gpu_after_change=str(fleet.folder / "after.json"), gpu_rollback_file=str(rollback)
    )

    assert rollback.read_text().count("2g.12gb") == 4
    assert not (node.root / "var/lib/slicewise/interrupted.json").exists()


def test_a_layout_that_cannot_be_stored_goes_back_also_beside_a_job_that_could_have_any_device(fleet, node):
    boot = node.root / "var/lib/slicewise/boot"
    node.seed(0)
    node.seed(1, *WHOLE)
    add_slurm_job(node, 12, {}, step="0")
    fleet.variables["node"]["gpu_slurm"] = False

    def block_the_folder():
        boot.write_text("")

    with before_write(node, 2, block_the_folder):
        run = fleet.play("slicewise.gpu.apply")

    assert node.layouts() == [[], WHOLE]
    assert node.systemd.active() == ["nvidia-dcgm.service"]
    assert str(boot) in run.output.partition("node failed: ")[2]


def test_gpu_exclude_lets_the_other_gpus_converge(fleet, node):
    node.configure_gpu(0, lost=True)
    assert "gpu_exclude" in fleet.play("slicewise.gpu.apply").output.partition("node deferred: ")[2]

    run = fleet.play("slicewise.gpu.apply", "-e", "gpu_exclude=0")

    assert run.returncode == 0, run.output
    assert node.layouts() == [HALVES, WHOLE]
    assert stored(node) == [WHOLE]
    assert "node excludes GPU 0" in run.output


def test_an_apply_that_a_teardown_has_overtaken_leaves_the_host_to_it(fleet, node):
    """The site's own task runs between the plan and the change, and there starts the other run."""
    other = [str(Path(sys.executable).with_name("ansible-playbook")), "-i", str(fleet.inventory())]
    task = {"ansible.builtin.command": {"argv": [*other, "slicewise.gpu.teardown", "-e", "gpu_hosts=all"]}}
    on_controller = {"delegate_to": "localhost", "vars": {"ansible_python_interpreter": sys.executable}}
    (fleet.folder / "before.json").write_text(json.dumps([{**task, **on_controller}]))

    run = fleet.play("slicewise.gpu.apply", gpu_before_change=str(fleet.folder / "before.json"))

    assert node.layouts() == [None, None]
    assert not (node.root / "var/lib/slicewise/boot/mig.json").exists()
    assert node.systemd.active() == ["nvidia-dcgm.service"]
    assert "Another run" in run.output.partition("node deferred: ")[2]
