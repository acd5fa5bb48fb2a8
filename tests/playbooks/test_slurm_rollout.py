"""The slurm_gres role under Ansible, on one simulated node that is its own controller."""

import json
import re
import time
from pathlib import Path

import pytest
from gpusim import files
from slurmsim import SITE, Slurm

APPLY = "slicewise.gpu.apply"
SLICES = [f"1g.10gb@{start}" for start in range(7)]
IN_SERVICE = {"CPUTot": 64, "CPUAlloc": 0, "AllocMem": 0, "Partitions": "all"}


@pytest.fixture
def slurm(fleet, host, monkeypatch):
    """The node n1, with seven 1g slices on a GPU that follows demand, after its first apply."""
    host.seed(0, *SLICES)
    variables = {"gpu_slurm": True, "slurm_gres_controller": "n1", "slurm_gres_allow_unconfined": True}
    fleet.add("n1", host, mig_layout={"on_demand": "1g, 3g"}, mig_services=[], mig_persist=False, **variables)
    cluster = Slurm(host.root, monkeypatch)
    cluster.put("etc/slurm/slurm.conf", f"{SITE}PluginDir=/plugins\nPartitionName=all Nodes=n1\n")
    cluster.put("plugins/gpu_nvml.so", "")
    cluster.put("proc/driver/nvidia-caps/mig-minors", host.mig_minors())
    for minor in (line.split()[1] for line in host.mig_minors().splitlines() if line.startswith("gpu0/")):
        cluster.put(f"dev/nvidia-caps/nvidia-cap{minor}", "")
    cluster.put("dev/nvidia0", "")
    cluster.before_call = lambda argv: argv[1:] == ["restart", "slurmd.service"] and cluster.register("n1")
    with cluster.installed(host.bin):
        run = fleet.play(APPLY)
        assert run.returncode == 0, run.output
        yield cluster


def modules(run):
    assert run.returncode == 0, run.output
    return re.findall(r"^Using module file .*/(\w+)\.py$", run.output, re.MULTILINE)


def test_slurm_takes_twelve_module_runs_of_a_pass_and_only_apply_removes_its_reservation(fleet, slurm):
    slurm.nodes["n1"].fields.update(IN_SERVICE)
    slurm.queue = [{"JobID": "1", "tres-per-node": "gres/gpu:3g.40gb"}]
    slurm.reserve("slicewise-apply-n1", "n1", 4_000_000_000, 4_000_090_000)

    ran = modules(fleet.play("slicewise.gpu.rebalance", "-vvv"))

    assert "gpu:3g.40gb:1" in slurm.nodes["n1"].gres
    assert slurm.state("n1") == ("IDLE", "")
    assert sum(name.startswith("slur") for name in ran) == 12, ran

    slurm.changes.clear()
    run = fleet.play(APPLY)
    assert (run.returncode, slurm.changes) == (0, ["delete ReservationName=slicewise-apply-n1"]), run.output


@pytest.mark.parametrize(("playbook", "layout"), [("teardown", None), ("maintain", SLICES)])
def test_a_busy_node_is_reserved_untouched_and_done_once_it_is_empty(fleet, host, slurm, playbook, layout):
    node, done = slurm.nodes["n1"], fleet.folder / "done"
    node.base, node.jobs, slurm.ends["7"] = "MIXED", ["7"], int(time.time()) + 7200
    job = host.start_job(0, start=0)
    host.clear_journal()
    upgrade = {"ansible.builtin.copy": {"content": "", "dest": str(done)}, "delegate_to": "localhost"}
    (fleet.folder / "tasks.yml").write_text(json.dumps([upgrade]))
    maintenance = {"gpu_maintenance": "r580", "gpu_maintenance_tasks": str(fleet.folder / "tasks.yml")}

    def play():
        return fleet.play(f"slicewise.gpu.{playbook}", gpu_hosts="n1", gpu_slurm_reserve=True, **maintenance)

    run = play()
    assert "n1 has jobs, and is reserved from" in run.output
    assert {name: one.start for name, one in slurm.reservations.items()} == {
        f"slicewise-{playbook}-n1": slurm.ends["7"]
    }
    assert (slurm.state("n1"), host.journal(), done.exists()) == (("MIXED", ""), [], False)

    slurm.let_pass(7300)
    host.end_job(job)
    run = play()
    assert run.returncode == 0, run.output
    assert (slurm.state("n1"), slurm.reservations) == (("IDLE", ""), {})
    assert (host.layout(0), done.exists()) == (layout, playbook == "maintain")


def test_a_controller_that_is_down_breaks_only_its_nodes(fleet, host, slurm, add, unreachable):
    add("head", **unreachable)
    other = add("other")
    host.clear_journal()

    run = fleet.play(APPLY, "--limit", "n1,other", slurm_gres_controller="head")

    assert run.returncode != 0 and "no answer from the node or from slurm_gres_controller" in run.output, run.output
    assert other.layout(0) and host.journal() == []


def test_a_controller_that_is_lost_when_its_file_is_to_be_shared_fails_the_run(fleet, host, slurm, add, unreachable):
    refuses_slurp = 'case "$module" in *ansible.modules.slurp*) exit 255;; esac'
    script = f'#!/bin/sh\nmodule=$(cat)\n{refuses_slurp}\nfor last; do :; done\nprintf %s "$module" | sh -c "$last"\n'
    files.write_script(Path(unreachable["ansible_ssh_executable"]), script)
    fleet.add("head", host, **unreachable)
    add("login")

    run = fleet.play(APPLY, "--limit", "n1", slurm_gres_controller="head", slurm_gres_clients="login")

    assert run.returncode != 0 and "The copies of slicewise.conf were not updated" in run.output, run.output
