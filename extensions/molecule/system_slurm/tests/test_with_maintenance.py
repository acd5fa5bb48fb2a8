"""maintain on a Slurm node. This needs only that node2 is in service and has no job."""

from pathlib import Path

from lab.commands import wait_until
from slurm_cluster import Cluster

MAINTENANCE = {
    "gpu_hosts": "node2",
    "gpu_maintenance": "new driver",
    "gpu_maintenance_tasks": str(Path(__file__).parents[1] / "tasks/upgrade.yml"),
    "gpu_maintenance_reboot": True,
}
RESERVATION = "slicewise-maintain-node2"


def test_a_node_is_reserved_while_busy_stays_closed_after_failed_tasks_and_takes_jobs_after_the_reboot(lab):
    cluster, node = Cluster(lab), lab["node2"]
    lab.playbook("slicewise.gpu.apply", limit="node2")  # Other tests give the node types that the inventory lacks.
    layouts, gres, boots = node.simulator.layouts(), cluster.gres("node2"), node.boots()

    job = cluster.sbatch("--nodelist=node2 --time=120", "sleep 900")
    wait_until(lambda: cluster.job_state(job) == "RUNNING", "the job to start")
    lab.playbook("slicewise.gpu.maintain", variables={**MAINTENANCE, "gpu_slurm_reserve": True}, fails=True)
    assert RESERVATION in cluster.head.output("scontrol show reservations")
    assert (cluster.job_state(job), node.boots()) == ("RUNNING", boots)
    assert cluster.state("node2") in ("mixed", "allocated")
    cluster.head.run(f"scancel {job}")
    wait_until(lambda: cluster.job_state(job) == "CANCELLED", "the job to end")

    lab.playbook("slicewise.gpu.maintain", variables={**MAINTENANCE, "upgrade_fails": True}, fails=True)
    assert (cluster.state("node2"), node.boots()) == ("drained", boots)
    assert "No such package." in cluster.field("node2", "Reason")

    lab.playbook("slicewise.gpu.maintain", variables=MAINTENANCE)
    assert [state.rstrip("*") for state in cluster.head.read("/tmp/states").split()] == ["drained"] * 2
    assert (node.simulator.layouts(), cluster.gres("node2"), node.boots()) == (layouts, gres, boots + 1)
    assert RESERVATION not in cluster.head.output("scontrol show reservations")
    (given,) = cluster.srun("--nodelist=node2 --gres=gpu:1")
    assert given in str(node.simulator.gpus())
