"""The playbook maintain. Most cases run its task files without ansible-playbook."""

import json
import re

import pytest
from amdsim import AmdHost, mi300x
from gpusim import files
from quick_plays import Killed, Run, reboot

SLICES = [["2g.12gb@0", "1g.6gb@3"], None]
UPGRADE = {"ansible.builtin.command": "upgrade"}


@pytest.fixture
def node(make_host, install_systemd):
    """Its slices and its limit were made by hand, so only the maintenance's own record has them."""
    host = make_host("a30", "h100-80gb")
    host.seed(0, "2g@0", "1g@3")
    host.configure_gpu(1, power_cap_mw=400_000)
    host.systemd = install_systemd(host)
    host.systemd.add("nvidia-dcgm")
    return host


@pytest.fixture
def maintain(node, module_server, tmp_path):
    """maintain(upgrade) runs the playbook with that function as the site's task. `runs` counts its calls."""

    def play(upgrade=node.reload_driver, tasks=(UPGRADE,), after_module=lambda _result: None, **variables):
        (tmp_path / "tasks.yml").write_text(json.dumps(tasks))
        run = Run(node, module_server, {"mig_busy_timeout": 0}, after_module)
        run.commands["upgrade"] = lambda: play.runs.append(upgrade())
        given = {"gpu_hosts": "node", "gpu_maintenance": "r580", "gpu_maintenance_tasks": str(tmp_path / "tasks.yml")}
        return run.play("maintain", **{**given, **variables})

    play.runs = []
    return play


def is_as_found(node):
    return node.layouts() == SLICES and node.settings()[1]["power_limit_w"] == 400


def last_change(node):
    return json.loads((node.root / "var/lib/slicewise/history.json").read_text())["changes"][-1]


def test_a_new_driver_gets_the_slices_and_settings_back_and_a_rerun_repeats_nothing(node, maintain):
    def upgrade():
        assert node.systemd.changes() == ["stop nvidia-dcgm.service"]
        node.reload_driver()

    assert maintain(upgrade, gpu_maintenance=" r580\u00a0").succeeded
    assert is_as_found(node) and node.systemd.changes()[1:] == ["start nvidia-dcgm.service"]
    assert [last_change(node)[key] for key in ("maintenance", "outcome")] == ["r580", "changed"]
    assert not (node.root / "var/lib/slicewise/interrupted.json").exists()

    node.clear_journal()
    assert "1 unchanged" in maintain().output
    assert (len(maintain.runs), node.journal()) == (1, [])
    assert maintain(gpu_maintenance=590).succeeded and len(maintain.runs) == 2


def test_a_driver_that_answers_only_after_the_reboot(node, maintain):
    def after_module(result):
        if result.get("rebooted"):
            node.set_driver("ready")

    files.add_process(node.root, 900, "nvidia-persiste", "nvidia-persistenced.service", ["/dev/nvidia-uvm"])
    run = maintain(lambda: node.set_driver("mismatched"), after_module=after_module, gpu_maintenance_reboot="yes")

    assert run.succeeded, run.output
    assert is_as_found(node) and node.journal()


def test_no_reboot_ends_a_job_that_came_while_the_driver_did_not_answer(node, maintain):
    def upgrade():
        files.add_process(node.root, 5000, "train", None, ["/dev/nvidia0", "/dev/nvidia-uvm"])
        node.set_driver("mismatched")

    run = maintain(upgrade, gpu_maintenance_reboot=True)

    assert "node failed: The host is not rebooted" in run.output
    assert node.layouts() == SLICES


def test_a_busy_host_is_deferred_untouched(node, maintain):
    node.start_job(1)
    assert "node deferred: The host is not idle" in maintain().output
    assert (maintain.runs, node.systemd.changes()) == ([], [])


def test_failed_tasks_lose_nothing_and_run_again(node, maintain):
    run = maintain(tasks=[UPGRADE, {"ansible.builtin.fail": {"msg": "No such package."}}])
    assert "node failed: No such package." in run.output and "back as it was" not in run.output
    assert node.layout(0) == [] and "maintenance" not in last_change(node)

    assert maintain().succeeded
    assert is_as_found(node) and len(maintain.runs) == 2


def test_a_card_that_does_not_come_back_fails_the_host(node, maintain):
    address = node.gpus()[1]["pci_address"]
    for upgrade in (lambda: node.remove_gpu(1), node.reload_driver):
        assert "node failed: After the maintenance the driver does not list the NVIDIA H100" in maintain(upgrade).output
    assert maintain(gpu_exclude=[address]).succeeded


def test_a_reboot_during_the_repair_of_a_failed_host_loses_nothing(node, maintain):
    assert maintain(tasks=[{"ansible.builtin.fail": {"msg": "No such package."}}]).is_failed
    reboot(node)
    assert maintain().succeeded and is_as_found(node)


def test_a_job_that_keeps_the_slices_from_coming_back_fails_the_host(node, maintain):
    def upgrade():
        node.reload_driver()
        return node.start_job(1)

    node.seed(1, "3g@0")
    assert "node failed: After the maintenance the host still lacks the slices of GPU 1" in maintain(upgrade).output
    node.end_job(maintain.runs[0])
    assert maintain().succeeded and node.layouts() == [SLICES[0], ["3g.40gb@0"]]


def test_a_host_that_another_maintenance_has_left_halfway_counts_as_begun(node, maintain, run_module):
    assert maintain(tasks=[{"ansible.builtin.fail": {"msg": "No such package."}}]).is_failed
    assert run_module(node, "gpu_maintenance", state="planned", name="other")["is_begun"]


def test_a_schedulers_node_is_refused_without_its_switch(node, maintain):
    files.add_process(node.root, 900, "slurmd", "slurmd.service", [])
    assert "Add `gpu_slurm: true`" in maintain().output
    assert (maintain.runs, node.systemd.changes()) == ([], [])


def test_no_timer_starts_the_services_during_tasks_that_take_hours(node, maintain, tmp_path):
    files.write_script(node.bin / "systemd-run", f'#!/bin/sh\necho "$@" > {tmp_path}/timer\n')
    assert maintain((tmp_path / "timer").read_text).succeeded
    assert int(re.search(r"--on-active=(\d+)", maintain.runs[0])[1]) >= 24 * 3600


def test_the_tasks_cannot_call_a_role_that_would_open_the_host(node, maintain):
    run = maintain(tasks=[{"ansible.builtin.include_role": {"name": "slicewise.gpu.mig"}}, UPGRADE])
    assert "The role mig cannot be called from gpu_maintenance_tasks" in run.output and not maintain.runs


def test_amds_exporter_is_stopped_and_its_protected_gpu_defers_the_host(node, maintain):
    amd = AmdHost.inside(node, [mi300x()])
    node.systemd.add("gpuagent")
    assert "1 deferred" in maintain(amd_partition_protect=f"GPU-{amd.state['gpus'][0]['unique_id']}").output
    assert maintain(node.systemd.changes).succeeded
    assert "stop gpuagent.service" in maintain.runs[0] and "start gpuagent.service" in node.systemd.changes()


def test_a_run_that_is_killed_after_the_tasks_is_finished_without_them(node, maintain):
    def after_module(_result):
        if maintain.runs and "maintenance" in last_change(node):
            raise Killed

    assert maintain(after_module=after_module).is_killed
    assert maintain().succeeded
    assert len(maintain.runs) == 1 and node.systemd.changes()[-1] == "start nvidia-dcgm.service"
    assert "1 unchanged" in maintain().output


def test_amd_modes_stay_on_record_when_the_driver_is_reloaded_before_the_reboot(node, maintain):
    def after_module(result):
        if result.get("rebooted"):
            raise Killed

    amd = AmdHost.inside(node, [mi300x(compute="CPX")])
    assert maintain(amd.reboot, after_module=after_module, gpu_maintenance_reboot=True).is_killed
    stored = json.loads((node.root / "var/lib/slicewise/interrupted.json").read_text())["gpus"]
    assert (amd.modes, stored[amd.state["gpus"][0]["address"]]["parts"]) == (["SPX"], {"amd": "CPX"})


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"gpu_maintenance": " "}, "Name the maintenance"),
        ({"gpu_maintenance_tasks": "missing.yml"}, "is no file on the controller"),
        ({"tasks": [{"hosts": "all", "tasks": [UPGRADE]}]}, "a list of tasks, and no plays"),
        ({"gpu_maintenance_reboot": "perhaps"}, "gpu_maintenance_reboot"),
        ({"mig_protect": "0000:1B:00.0"}, "Give the names of slices, or UUIDs"),
        ({"gpu_hosts": ""}, "Name the hosts"),
    ],
)
def test_what_is_missing_or_wrong_stops_the_run_before_anything_is_stopped(node, maintain, given, words):
    run = maintain(**given)
    assert run.is_failed and words in run.output
    assert (maintain.runs, node.systemd.changes()) == ([], [])


def test_batches_with_a_reboot_stop_at_the_first_host_whose_tasks_fail(fleet, add, rebootable):
    hosts = {name: add(name) for name in ("first", "second", "third")}
    for name, host in hosts.items():
        host.seed(0, *SLICES[0])
        fleet.variables[name].update(rebootable(host), folder=str(host.folder))
    fails = {"ansible.builtin.fail": {"msg": "No such package."}, "when": "inventory_hostname == 'second'"}
    upgrade = {"ansible.builtin.copy": {"content": "", "dest": "{{ folder }}/upgraded"}, "delegate_to": "localhost"}
    (fleet.folder / "tasks.yml").write_text(json.dumps([fails, upgrade]))
    given = {"gpu_hosts": "all", "gpu_maintenance": "r580", "gpu_maintenance_tasks": str(fleet.folder / "tasks.yml")}

    def marked(file):
        return [name for name, host in hosts.items() if (host.folder / file).exists()]

    rehearsal = fleet.play(
        "slicewise.gpu.maintain", "--check", "--limit", "first", gpu_maintenance_reboot=True, **given
    )
    assert (rehearsal.returncode, marked("upgraded"), marked("boot_id")) == (0, [], []), rehearsal.output
    run = fleet.play("slicewise.gpu.maintain", gpu_maintenance_reboot=True, **given)

    assert run.summary == "1 changed, 0 unchanged, 0 deferred, 1 failed, 1 not reached", run.output
    assert marked("upgraded") == marked("boot_id") == ["first"]
    assert [host.layout(0) for host in hosts.values()] == [SLICES[0]] * 3

    hosts["second"].set_driver("mismatched")
    again = fleet.play("slicewise.gpu.maintain", **given)
    assert "No further host is taken, since second" in again.output and marked("upgraded") == ["first"]
