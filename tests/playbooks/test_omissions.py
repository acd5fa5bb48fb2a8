"""An operator who has left out a switch, a file or a letter."""

import pytest
from gpusim import files
from gpusim.workloads import add_pod

APPLY, PLAN = "slicewise.gpu.apply", "slicewise.gpu.plan"
NAMED = [{"instances": [{"profile": "2g", "name": "chat"}, {"profile": "2g", "name": "embed"}]}]


def test_a_scheduler_counts_without_its_switch(fleet, add):
    hosts = {
        "slurm": add("slurm"),
        "kube": add("kube"),
        "drained": add("drained", gpu_slurm=False),
        "capped": add(
            "capped", mig_layout="all-disabled", gpu_settings={"power_limit_w": 150}, gpu_settings_persist=False
        ),
    }
    for name in ("slurm", "drained", "capped"):
        files.add_process(hosts[name].root, 900, "slurmd", "slurmd.service", [])
    add_pod(hosts["kube"], "gone", "nvidia.com/gpu", ["GPU-0badc0de-0000-0000-0000-000000000000"])

    run = fleet.play(APPLY, gpu_serial="100%")
    role = fleet.play([{"ansible.builtin.include_role": {"name": "slicewise.gpu.mig"}}], "--limit", "slurm")
    selftest = fleet.play("slicewise.gpu.selftest", gpu_hosts="slurm", gpu_selftest_gpu=0)

    assert run.summary == "2 changed, 0 unchanged, 0 deferred, 2 failed, 0 not reached", run.output
    assert hosts["slurm"].journal() == hosts["kube"].journal() == []
    assert "Add `gpu_kubernetes: true`" in run.output.partition("kube failed: ")[2]
    for refused in (run, role, selftest):
        assert refused.returncode != 0 and "Add `gpu_slurm: true`" in refused.output


def test_a_drift_check_fails_for_what_it_has_not_checked(fleet, add, install_systemd):
    install_systemd(add("forgotten", mig_persist=True))
    for name in ("fine", "plain", "misspelt"):
        add(name, mig_layout="all-disabled")
    assert fleet.play(APPLY).returncode == 0
    fleet.variables["misspelt"]["mig_layouts"] = fleet.variables["misspelt"]["mig_layout"]
    for name in ("forgotten", "plain", "misspelt"):
        del fleet.variables[name]["mig_layout"]

    run = fleet.play(PLAN, gpu_fail_on_drift=True)

    assert run.summary == "0 differs, 1 unchanged, 0 deferred, 0 failed, 3 unmanaged"
    assert "The run fails, since `gpu_fail_on_drift` is set." in run.output
    assert {name for name, counts in run.recap.items() if counts["failed"]} == {"forgotten", "misspelt"}
    assert "misspelt unmanaged: `mig_layouts` is set and `mig_layout` is not" in run.output
    for hosts in ("plain", "infrence"):
        run = fleet.play(PLAN, gpu_fail_on_drift=True, gpu_hosts=hosts)
        assert run.returncode != 0 and "Nothing was checked" in run.output


@pytest.fixture
def named(fleet, add, run_module):
    host = add("node", mig_layout="all-4g")
    run_module(host, "mig_layout", layout=NAMED)
    host.clear_journal()
    return host


def test_a_mistyped_protection_writes_nothing_and_one_for_another_host_is_legal(fleet, add, named):
    role = [{"ansible.builtin.include_role": {"name": "slicewise.gpu.mig"}}]
    assert "caht matches nothing here, and this change takes away chat" in fleet.play(role, mig_protect=["caht"]).output
    assert "`mig_protects` is set and `mig_protect` is not" in fleet.play(APPLY, mig_protects=["chat"]).output
    assert named.journal() == []

    add("other", mig_layout=[{"instances": [{"profile": "4g", "name": "chats"}]}])
    run = fleet.play(APPLY, "--limit", "node", mig_protect=["chats"])
    assert named.layouts() == [["4g.24gb@0"]]
    assert "removes the named slices chat, embed" in run.output.partition("node changed: ")[2]


def test_the_summary_of_a_deferred_host_says_what_has_changed(fleet, make_host):
    host = fleet.add("node", make_host("a30", "a30"), mig_layout="all-1g", mig_services=[], mig_persist=False)
    host.start_job(0)
    run = fleet.play(APPLY, mig_on_busy="skip")
    assert "(Changed: GPU 1: MIG off to 4 x 1g.6gb)" in run.output.partition("node deferred: ")[2]
    assert '{"mig_layout_override": [{"gpus": ["0000:11:00.0"], "mig": false}]}' in run.output
