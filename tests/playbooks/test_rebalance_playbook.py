"""Whole passes of rebalance on simulated hosts, with `mig_waiting` as the queue."""

import json
import os
import sys

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance import lock

REBALANCE = "slicewise.gpu.rebalance"
ANY_MIX = ["1g", "2g", "3g", "7g"]
LAYOUT = [{"gpus": [0], "instances": {"1g": 7}}, {"gpus": [1], "on_demand": ANY_MIX}]
SEVEN = [f"1g@{start}" for start in range(7)]
DISRUPTIVE = {"mig_on_busy": "wait", "mig_busy_timeout": 300, "mig_allow_reboot": True}


@pytest.fixture
def node(fleet, make_host):
    """node("node1") gives a host of two A100s with seven 1g each. The second follows demand."""

    def add_node(name, **variables):
        host = make_host("a100-80gb", "a100-80gb")
        host.seed(0, *SEVEN)
        host.seed(1, *SEVEN)
        return fleet.add(name, host, **{"mig_layout": LAYOUT, "mig_services": [], "mig_persist": False, **variables})

    return add_node


def note_contacts(fleet, name):
    """Give a file that gets a line for each module that runs on the host."""
    log, wrapper = fleet.folder / f"{name}.contacts", fleet.folder / f"{name}.python"
    wrapper.write_text(f'#!/bin/sh\necho >>"{log}"\nexec "{fleet.hosts[name].python}" "$@"\n')
    wrapper.chmod(0o755)
    fleet.variables[name]["ansible_python_interpreter"] = str(wrapper)
    return log


def hook(fleet, *command):
    """A site's task file that runs a command between the plan and the change."""
    path = fleet.folder / "hook.json"
    path.write_text(json.dumps([{"ansible.builtin.command": {"argv": list(command)}, "delegate_to": "localhost"}]))
    return str(path)


def test_a_pass_serves_the_queue_once(fleet, node, install_systemd):
    host = node("node1", mig_persist=True, gpu_require_plan=True, gpu_rollback_file="back.yml")
    install_systemd(host)
    host.start_job(1, 5)
    node("whole", mig_layout="all-disabled")
    node("small", mig_layout={"on_demand": "1g"})
    bystanders = [note_contacts(fleet, name) for name in ("whole", "small")]

    rehearsal = fleet.play(REBALANCE, "--check", "-e", "mig_waiting='{ 3G.40GB : 1, 7g: 1 }'")
    assert (rehearsal.returncode, host.journal()) == (0, []), rehearsal.output
    run = fleet.play(REBALANCE, mig_waiting={"3g.40gb": 1, "7g": 1})
    assert run.returncode == 0, run.output
    assert host.layout(1) == ["3g.40gb@0", "1g.10gb@4", "1g.10gb@5", "1g.10gb@6"]
    assert {(write["gpu"], write["result"]) for write in host.journal()} == {(1, 0)}
    for output in (rehearsal.output, run.output):
        assert "create 3g.40gb at 0. For mig_waiting 3g.40gb" in output
        assert "Cannot serve mig_waiting 7g: wants 1 x 7g; on node1, busy slices" in output
    assert not any(log.exists() for log in bystanders)
    assert not (fleet.folder / "back.yml").exists()
    assert "3g.40gb" in (host.root / "var/lib/slicewise/boot/mig.json").read_text()

    host.clear_journal()
    again = fleet.play(REBALANCE, mig_waiting={"3g.40gb": 1, "7g": 1})
    assert (again.returncode, again.recap["node1"]["changed"], host.journal()) == (0, 0, [])


def test_with_no_job_or_beside_another_pass_no_host_is_contacted(fleet, node):
    node("node1")
    contacts = note_contacts(fleet, "node1")
    idle = fleet.play(REBALANCE, mig_waiting=" {} ")
    assert lock.claim(fleet.folder / "ansible/slicewise-rebalance", os.getpid(), ["node1"]) is None
    second = fleet.play(REBALANCE, mig_waiting={"3g": 1})
    assert (idle.returncode, second.returncode, contacts.exists()) == (0, 0, False)
    assert "Waiting jobs: 0" in idle.output
    assert f"Another pass (process {os.getpid()})" in second.output


def test_hosts_that_need_apply_or_are_gone_are_left_alone_and_idle_fixed_slices_count(fleet, node, make_host):
    drifted, off = node("a-drifted"), node("b-off")
    drifted.seed(0, "2g@0")
    drifted.seed(1, "7g@0")
    off.seed(1)
    off.set_mode(1, False)
    node("c-gone", ansible_connection="ssh", ansible_ssh_executable="/bin/false")
    fixed = fleet.add("d-fixed", make_host("a100-80gb"), mig_layout={"3g": 2}, mig_persist=False)
    fixed.seed(0, "3g@0", "3g@4")
    fixed.start_job(0, 0)
    ready = node("e-ready")

    run = fleet.play(REBALANCE, mig_waiting={"3g": 2}, **DISRUPTIVE)
    assert run.returncode == 0, run.output
    assert drifted.journal() == off.journal() == fixed.journal() == []
    assert [one for one in ready.layout(1) if one.startswith("3g")] == ["3g.40gb@4"]
    assert "Leaving a-drifted alone: it needs apply first" in run.output
    assert "Leaving b-off alone: it needs apply first" in run.output
    assert "Leaving c-gone alone" in run.output


def test_a_job_that_arrives_first_is_neither_waited_for_nor_a_failure(fleet, node):
    host = node("node1")
    script = (
        f"import sys; sys.path[:0] = {sys.path!r}; import gpusim; gpusim.Host({str(host.folder)!r}).start_job(1, 5)"
    )
    arrival = hook(fleet, sys.executable, "-c", script)
    run = fleet.play(REBALANCE, timeout=120, mig_waiting={"3g": 1}, gpu_before_change=arrival, **DISRUPTIVE)
    assert (run.returncode, host.journal(), len(host.jobs())) == (0, [], 1), run.output
    assert "node1 deferred" in run.output


def test_the_next_pass_finishes_one_that_was_cut_short(fleet, node):
    host = node("node1")
    host.inject("fail_from", write=8)
    assert fleet.play(REBALANCE, mig_waiting={"3g": 1}).returncode != 0
    host.inject("none")
    run = fleet.play(REBALANCE, mig_waiting={"3g": 1})
    assert run.returncode == 0, run.output
    assert "Finishing node1" in run.output
    assert host.layout(1)[-1] == "3g.40gb@4"
    assert not (host.root / "var/lib/slicewise/interrupted.json").exists()


@pytest.mark.parametrize("trouble", ["an unseen holder", "a refused plan", "the site's tasks"])
def test_a_host_whose_change_fails_is_named_and_another_serves_the_job(fleet, node, trouble):
    first, second = node("node1"), node("node2")
    if trouble == "an unseen holder":
        first.hold(1, 5, name="nvtop")
    elif trouble == "a refused plan":
        fleet.variables["node1"]["mig_protect"] = [first.uuid(1, 5)[:9] + first.uuid(1, 5)[10:]]
    else:
        fleet.variables["node1"]["gpu_before_change"] = hook(fleet, "false")
    fleet.play(REBALANCE, mig_waiting={"3g": 1})
    assert (first.layout(1), second.journal()) == (first.layout(0), [])

    first.clear_journal()
    run = fleet.play(REBALANCE, mig_waiting={"3g": 1})
    assert (run.returncode, first.journal(), second.layout(1)[-1]) == (0, [], "3g.40gb@4"), run.output
    assert "Leaving node1 alone: its last change did not come through, so it is tried again in " in run.output


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"mig_waiting": "{3x: 1}"}, "`mig_waiting`: '3x' is not a MIG profile"),
        ({"mig_waiting": {"1g": 1}, "mig_layout": {"on_demand": ["1g", "5g"]}}, "has no profile 5g"),
    ],
)
def test_bad_input_fails_the_pass_and_changes_nothing(fleet, node, variables, message):
    host = node("node1")
    run = fleet.play(REBALANCE, **variables)
    assert (run.returncode, host.journal()) == (2, [])
    assert message in run.output
