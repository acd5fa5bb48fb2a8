"""The playbooks apply, plan and teardown over several simulated hosts."""

import json
import re

import pytest

BALANCED = ["2g.12gb@0", "1g.6gb@2", "1g.6gb@3"]


@pytest.fixture
def lost(tmp_path):
    """The variables of a host whose ssh always fails to connect."""
    ssh = tmp_path / "ssh"
    ssh.write_text("#!/bin/sh\nexit 255\n")
    ssh.chmod(0o755)
    return {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_ssh_executable": str(ssh)}


def sizes(host):
    return sorted(instance.split("@")[0] for instance in host.layout(0))


def site_file(fleet, name, tasks):
    (fleet.folder / name).write_text(json.dumps(tasks))
    return name


def log_task(fleet, word):
    line = f"{word} {{{{ inventory_hostname }}}} {{{{ ansible_play_batch | length }}}} {{{{ gpu_disruptive }}}}"
    append = {"path": str(fleet.folder / "log"), "line": line, "create": True}
    return {"ansible.builtin.lineinfile": append, "throttle": 1}


@pytest.mark.parametrize("layout", [{"3g.40gb": 1}, "{{ no_such_variable }}", None])
def test_a_layout_that_is_invalid_anywhere_stops_every_host(fleet, add, layout):
    good, bad = add("good"), add("bad", mig_layout=layout)
    run = fleet.play("slicewise.gpu.apply")
    assert run.returncode != 0
    assert run.summary == "0 changed, 0 unchanged, 0 deferred, 1 failed, 1 not reached"
    assert good.journal() == bad.journal() == []


def test_a_switch_that_is_neither_on_nor_off_stops_every_host(fleet, add):
    good, bad = add("good", gpu_slurm="False", gpu_containers=""), add("bad", gpu_containers="ture")
    run = fleet.play("slicewise.gpu.apply")
    assert "bad failed: invalid: `gpu_containers` must be true or false, not 'ture'" in run.output
    assert good.journal() == bad.journal() == []


def test_hosts_that_cannot_be_changed_are_set_aside(fleet, add, lost, install_systemd, run_module):
    add("lost", **lost)
    busy, broken, done, due = add("busy"), add("broken"), add("done"), add("due")
    busy.start_job(0, name="trainer")
    systemd = install_systemd(busy)
    systemd.add("nvsm")
    run_module(busy, "dcgm_service", state="stopped")
    broken.set_driver("mismatched")
    done.seed(0, *BALANCED)

    run = fleet.play("slicewise.gpu.apply")

    assert run.summary == "1 changed, 1 unchanged, 3 deferred, 0 failed, 0 not reached"
    assert {name for name, counts in run.recap.items() if counts["failed"]} == {"lost", "busy", "broken"}
    assert re.search(r"^busy deferred: .*trainer", run.output, re.MULTILINE)
    assert sizes(due) == ["1g.6gb", "1g.6gb", "2g.12gb"]
    assert busy.journal() == broken.journal() == done.journal() == []
    assert systemd.active() == ["nvsm.service"]


def test_a_failed_first_batch_stops_the_rest_and_still_sums_up(fleet, add):
    first, second = add("first"), add("second")
    first.inject("fail", write=3)
    after = site_file(fleet, "after.yml", [log_task(fleet, "after")])
    run = fleet.play("slicewise.gpu.apply", gpu_after_change=after)
    assert run.returncode != 0
    assert run.summary == "0 changed, 0 unchanged, 0 deferred, 1 failed, 1 not reached"
    assert first.layout(0) is None
    assert second.journal() == []
    assert not (fleet.folder / "log").exists()


def test_a_host_that_is_lost_during_its_change_fails_and_the_run_sums_up(fleet, add, lost):
    first, second = add("first"), add("second")
    before = site_file(fleet, "before.yml", [{"ansible.builtin.set_fact": lost}])
    run = fleet.play("slicewise.gpu.apply", gpu_before_change=before)
    assert run.returncode != 0
    assert run.summary == "0 changed, 0 unchanged, 0 deferred, 1 failed, 1 not reached"
    assert first.journal() == second.journal() == []


def test_a_host_that_may_not_reboot_yet_is_deferred_with_no_mode_pending(fleet, make_host):
    host = make_host("a30", "l40s")
    fleet.add("vm", host, mig_layout="all-1g", mig_services=[], mig_persist=False, mig_allow_reboot=True)
    host.configure_gpu(0, reset="required")
    host.start_job(1)
    found = host.shape()
    run = fleet.play("slicewise.gpu.apply")
    assert run.summary == "0 changed, 0 unchanged, 1 deferred, 0 failed, 0 not reached"
    assert [entry["action"] for entry in host.journal()] == ["set_mode", "set_mode"]
    assert host.shape() == found


def test_batches_run_between_the_sites_tasks_and_can_be_rolled_back(fleet, add):
    hosts = [add(name) for name in "abc"]
    add("done").seed(0, *BALANCED)
    for host in hosts:
        host.seed(0, "2g@2:1c,1c")
    found = [host.layouts() for host in hosts]
    before = site_file(fleet, "before.yml", [log_task(fleet, "before")])
    after = site_file(fleet, "after.yml", [log_task(fleet, "after")])

    run = fleet.play(
        "slicewise.gpu.apply",
        gpu_serial="1, 100%",
        gpu_before_change=before,
        gpu_after_change=after,
        gpu_rollback_file="back.yml",
    )

    assert run.returncode == 0, run.output
    assert [sizes(host) for host in hosts] == [["1g.6gb", "1g.6gb", "2g.12gb"]] * 3
    assert (fleet.folder / "log").read_text().splitlines() == [
        "before a 1 True",
        "after a 1 True",
        *(f"{word} {name} 2 True" for word in ("before", "after") for name in "bc"),
    ]
    assert fleet.play("slicewise.gpu.apply", "-i", "back.yml", gpu_serial="100%").returncode == 0
    assert [host.layouts() for host in hosts] == found


def test_a_wait_that_times_out_defers_only_that_host(fleet, add):
    busy, due = add("busy", mig_on_busy="wait", mig_busy_timeout=1), add("due")
    busy.start_job(0)
    run = fleet.play("slicewise.gpu.apply")
    assert run.summary == "1 changed, 0 unchanged, 1 deferred, 0 failed, 0 not reached"
    assert busy.journal() == []
    assert len(due.layout(0)) == 3


@pytest.mark.parametrize(("answer", "fails"), [("", False), ("true", True)])
def test_plan_writes_nothing_and_fails_on_drift_when_asked(fleet, add, answer, fails):
    host = add("due")
    run = fleet.play("slicewise.gpu.plan", gpu_fail_on_drift=answer)
    assert (run.returncode != 0) == fails
    assert run.summary == "1 differs, 0 unchanged, 0 deferred, 0 failed"
    assert re.search(r"^  \+ GPU 0 .*2g\.12gb", run.output, re.MULTILINE)
    assert host.journal() == []


def test_check_mode_goes_through_every_batch_and_writes_nothing(fleet, add):
    hosts = [add("first"), add("second")]
    run = fleet.play("slicewise.gpu.apply", "--check")
    assert run.returncode == 0, run.output
    assert run.summary == "2 changed, 0 unchanged, 0 deferred, 0 failed, 0 not reached"
    assert [host.journal() for host in hosts] == [[], []]


def test_teardown_needs_gpu_hosts_as_an_extra_var(fleet, add):
    host = add("node", gpu_hosts="node")
    host.seed(0, *BALANCED)
    run = fleet.play("slicewise.gpu.teardown")
    assert run.returncode != 0
    assert "-e gpu_hosts=" in run.output
    assert host.journal() == []


def test_teardown_goes_from_compute_instances_to_the_mode_and_spares_busy_hosts(fleet, add):
    idle, busy, other = add("idle"), add("busy", mig_on_busy="skip"), add("other")
    for host in (idle, busy, other):
        host.seed(0, *BALANCED)
    busy.start_job(0, start=2)

    assert fleet.play("slicewise.gpu.teardown", "--check", gpu_hosts="idle").recap["idle"]["failed"] == 0
    assert idle.journal() == []
    run = fleet.play("slicewise.gpu.teardown", gpu_hosts="idle,busy")

    assert run.summary == "1 changed, 0 unchanged, 1 deferred, 0 failed, 0 not reached"
    assert [entry["action"] for entry in idle.journal()] == ["destroy_ci"] * 3 + ["destroy_gi"] * 3 + ["set_mode"]
    assert idle.layout(0) is None
    assert busy.journal() == other.journal() == []


def test_teardown_without_permission_to_reboot_puts_the_slices_back(fleet, add):
    host = add("vm")
    host.seed(0, *BALANCED)
    host.configure_gpu(0, reset="required")
    found = host.shape()
    run = fleet.play("slicewise.gpu.teardown", gpu_hosts="vm")
    assert run.returncode != 0
    assert re.search(r"^vm failed: .*mig_allow_reboot", run.output, re.MULTILINE)
    assert host.shape() == found
