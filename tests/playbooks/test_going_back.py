"""Undoing a run by the hosts' own history, and what a reboot or a selftest must not lose."""

import json
import re
import shlex
import shutil

import pytest
import yaml
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance import backoff
from cdi_checks import given, install_toolkit, put
from gpusim import files
from quick_plays import Run, reboot

APPLY, ROLLBACK = "slicewise.gpu.apply", "slicewise.gpu.rollback"
HALVES, WHOLE, SITES = ["2g.12gb@0", "2g.12gb@2"], ["4g.24gb@0"], ["1g.6gb@1", "2g.12gb@2"]


def run_id(run):
    assert run.returncode == 0, run.output
    return re.search(r"^Run (\S+)\. To undo it: ", run.output, re.MULTILINE)[1]


def stored(host):
    return [
        entry["gpus"][0] for entry in json.loads((host.root / "var/lib/slicewise/boot/mig.json").read_text())["layout"]
    ]


@pytest.fixture
def node(fleet, make_host, install_systemd):
    """GPU 2 is the site's own."""
    host = make_host("a30", "a30", "a30")
    install_systemd(host)
    for gpu in (0, 1):
        host.seed(gpu, *HALVES)
    return fleet.add("node", host, mig_layout=[{"gpus": [0, 1], "instances": "all-4g"}], mig_services=[])


def test_the_printed_command_undoes_the_run_on_its_gpus_alone(fleet, node):
    node.configure_gpu(0, persistence=0, power_cap_mw=150_000)
    node.hold(0)  # Only this keeps the limit in force.
    settings = [{"gpus": [0], "persistence": True, "power_limit_w": 120}]
    run = fleet.play(APPLY, gpu_rollback_file=str(fleet.folder / "back.yml"), gpu_settings=settings)
    node.seed(2, *SITES)
    saved = yaml.safe_load((fleet.folder / "back.yml").read_text())["all"]["hosts"]["node"]
    assert [entry["gpus"] for entry in saved["mig_layout_override"]] == [[one] for one in stored(node)]

    words = shlex.split(run.output.partition("To undo it: ")[2].splitlines()[0])
    del fleet.variables["node"]["mig_layout"]  # As on another controller.
    undone = fleet.play(ROLLBACK, *words[words.index(ROLLBACK) + 1 :])

    assert run_id(undone) != run_id(run)
    assert node.layouts() == [HALVES, HALVES, SITES]
    assert not list((node.root / "var/lib/slicewise/boot").iterdir())  # There was no boot unit before.
    assert (node.settings()[0]["power_limit_w"], node.settings()[0]["persistence"]) == (150, False)


def test_a_gpu_that_has_changed_since_or_cannot_go_back_strands_no_other(fleet, node, make_host):
    fleet.variables["node"]["mig_layout"] = "all-4g"
    node.seed(2, *HALVES)
    first = run_id(fleet.play(APPLY))
    second = run_id(fleet.play([{"slicewise.gpu.mig_layout": {"layout": [{"gpus": [2], "instances": "all-1g"}]}}]))
    node.inject("fail", write=3)
    fleet.add("away", make_host("a30"), ansible_python_interpreter="/no/such/python")

    run = fleet.play(ROLLBACK, gpu_rollback_run=f" {first} ")

    assert run.returncode != 0 and run.summary == "0 changed, 0 unchanged, 0 deferred, 2 failed, 0 not reached"
    assert node.layouts()[:2] == [WHOLE, HALVES] and len(node.layout(2)) == 4
    reason = run.output.partition("node failed: ")[2].splitlines()[0]
    assert f"run {second} (module mig_layout" in reason and "Could not create" in reason and "GPU 1: 4g" in reason

    node.clear_journal()
    assert "away cannot be read" in fleet.play(ROLLBACK, gpu_rollback_run="last", gpu_hosts="all").output
    assert node.journal() == []


@pytest.fixture
def rebooting(fleet, node, rebootable):
    fleet.variables["node"].update(
        rebootable(node), mig_allow_reboot=True, mig_persist=False, gpu_settings_persist=False
    )
    node.seed(2, *SITES)
    node.configure_gpu(2, power_cap_mw=150_000)
    return node


def test_a_reboot_for_a_mode_keeps_the_sites_slices_and_limit(fleet, rebooting):
    rebooting.set_mode(0, False)
    rebooting.configure_gpu(0, reset="required")
    assert run_id(fleet.play(APPLY))
    assert (rebooting.folder / "boot_id").exists()
    assert (rebooting.layouts(), rebooting.settings()[2]["power_limit_w"]) == ([WHOLE, WHOLE, SITES], 150)
    assert not (rebooting.root / "var/lib/slicewise/interrupted.json").exists()


def test_what_a_reboot_for_ecc_has_emptied_stays_on_record_until_it_is_back(fleet, rebooting):
    del fleet.variables["node"]["mig_layout"]
    fleet.variables["node"]["gpu_settings"] = [{"gpus": [0], "ecc": False}]
    rebooting.inject("fail_from", write=2)

    run = fleet.play(APPLY)

    assert run.returncode != 0 and rebooting.layouts() == [[], [], []]
    assert "Not as it was found" in run.output and "back as it was" not in run.output
    rebooting.inject("none")
    rebooting.seed(1, "1g@3")  # By hand, which outranks the record.
    assert fleet.play(APPLY).returncode == 0
    assert (rebooting.layouts(), rebooting.settings()[2]["power_limit_w"]) == ([HALVES, ["1g.6gb@3"], SITES], 150)
    assert not (rebooting.root / "var/lib/slicewise/interrupted.json").exists()


@pytest.fixture
def quick(node, module_server):
    return lambda plays, **variables: Run(node, module_server, {"mig_services": [], **variables}).play(plays)


def undo(quick, run):
    return quick("rollback", gpu_rollback_run=run.id)


def test_a_rollback_takes_the_sites_gpu_out_of_the_boot_units_again(node, quick):
    right = {"mig_layout": [{"gpus": [0], "instances": "all-4g"}]}
    quick("apply", **right)
    assert undo(quick, quick("apply", mig_layout="all-1g", gpu_settings={"power_limit_w": 120})).succeeded
    node.seed(1, *SITES)
    node.clear_journal()
    reboot(node)
    assert node.layout(0) == WHOLE and {write["gpu"] for write in node.journal()} == {0}
    assert quick("plan", gpu_fail_on_drift=True, **right).succeeded


@pytest.mark.parametrize("trouble", ["busy", "dead"])
def test_a_busy_or_dead_gpu_strands_no_other_in_a_rollback(node, quick, trouble):
    cap = [{"gpus": [0], "power_limit_w": 120}]
    run = quick("apply", mig_layout=[{"gpus": [1], "instances": "all-4g"}], gpu_settings=cap)
    node.start_job(1, 0) if trouble == "busy" else node.configure_gpu(1, lost=True)
    assert not undo(quick, run).succeeded
    assert (node.settings()[0]["power_limit_w"], node.layout(1)) == (165, WHOLE)


def test_entries_that_match_nothing_pass_no_drift_check(quick):
    for wish in ({"mig_layout": [{"model": "*A3O*", "mig": False}]}, {"gpu_settings": {"model": "*A3O*", "ecc": True}}):
        run = quick("plan", gpu_fail_on_drift=True, **wish)
        assert not run.succeeded and "1 unmanaged" in run.output


def test_a_mode_that_a_module_left_pending_is_not_taken_back(node, quick, run_module):
    node.configure_gpu(1, reset="required")
    assert run_module(node, "mig_mode", gpus=[1], state="disabled", force=True)["reboot_required"]
    node.reboot()
    assert quick("apply", mig_layout=[{"gpus": [0], "instances": "all-4g"}]).succeeded and node.layout(1) is None


def test_the_settings_role_does_not_pass_over_what_its_reboot_has_lost(node, quick, run_module):
    run_module(node, "gpu_restore", state="stored")
    node.reboot()
    role = [{"hosts": "all", "tasks": [{"ansible.builtin.include_role": {"name": "slicewise.gpu.gpu_settings"}}]}]
    run = quick(role, gpu_settings={"ecc": True})
    assert not run.succeeded and "has lost the slices of GPU 0" in run.output


def test_the_sites_own_cdi_name_outlasts_a_reboot_of_ours(node, quick):
    install_toolkit(node)
    instance = files.gi_minor(1, node.gpus()[1]["instances"][0]["id"])
    nodes = [{"path": path} for path in ("/dev/nvidia1", *map(files.capability_node, (instance, instance + 1)))]
    devices = [{"name": "train", "containerEdits": {"deviceNodes": nodes}}]
    put(node, "/etc/cdi/team.json", json.dumps({"cdiVersion": "0.5.0", "kind": "example.org/team", "devices": devices}))
    assert quick("apply", gpu_settings={"ecc": False}, mig_allow_reboot=True).succeeded
    assert given(node)["example.org/team=train"] == {node.uuid(1, 0)}
    assert [path.name for path in (node.root / "etc/cdi").iterdir()] == ["team.json"]


@pytest.mark.parametrize("is_in_kernel", [True, False])
def test_a_card_that_is_gone_gives_its_layout_to_no_other(node, quick, is_in_kernel):
    layout, cards = [{"gpus": [0], "instances": "all-4g"}], node.root / "proc/driver/nvidia/gpus"
    assert quick("apply", mig_layout=layout, mig_persist=not is_in_kernel).succeeded
    shutil.copytree(cards, node.folder / "cards")
    node.remove_gpu(0)
    if is_in_kernel:
        shutil.copytree(node.folder / "cards", cards, dirs_exist_ok=True)
    node.clear_journal()
    assert not quick("apply", mig_layout="all-2g").succeeded
    assert "The index 0 now means" in quick("apply", mig_layout=layout, gpu_exclude="0000:07:00.0").output
    assert node.journal() == []


def test_a_pass_tries_another_gpu_of_a_host_that_has_failed(node, quick, monkeypatch):
    monkeypatch.setattr("ansible.constants.ANSIBLE_HOME", str(node.folder))
    monkeypatch.setattr(backoff, "FIRST_WAIT_SECONDS", 0)
    demand = {"mig_layout": [{"gpus": [0, 1], "on_demand": ["2g", "4g"]}], "mig_waiting": {"4g": 1}}
    node.inject("fail", write=2)
    assert not quick("rebalance", **demand).succeeded
    assert quick("rebalance", **demand).succeeded and node.layouts()[:2] == [HALVES, WHOLE]


def test_an_apply_that_comes_through_ends_the_back_off(node, quick, monkeypatch):
    monkeypatch.setattr("ansible.constants.ANSIBLE_HOME", str(node.folder))
    demand = {"mig_layout": [{"gpus": [0], "on_demand": ["2g", "4g"]}], "mig_waiting": {"4g": 1}}
    node.inject("fail", write=2)
    quick("rebalance", **demand)
    assert "Leaving node alone" in quick("rebalance", **demand).output
    assert "boot unit" in quick("apply", **demand).output
    assert quick("rebalance", **demand).succeeded and node.layout(0) == WHOLE
