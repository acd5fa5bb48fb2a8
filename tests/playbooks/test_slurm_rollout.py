"""The slurm_gres role under Ansible, on one simulated node that is its own controller."""

import re

import pytest
from slurmsim import SITE, Slurm

APPLY = "slicewise.gpu.apply"
IN_SERVICE = {"CPUTot": 64, "CPUAlloc": 0, "AllocMem": 0, "Partitions": "all"}


@pytest.fixture
def slurm(fleet, host, monkeypatch):
    """The node n1, with seven 1g slices on a GPU that follows demand, after its first apply."""
    host.seed(0, *(f"1g@{start}" for start in range(7)))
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
