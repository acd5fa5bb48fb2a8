"""maintain on a Slurm node. This needs only that node2 is in service and has no job."""

from pathlib import Path

from slurm_cluster import Cluster

MAINTENANCE = {
    "gpu_hosts": "node2",
    "gpu_maintenance": "new driver",
    "gpu_maintenance_tasks": str(Path(__file__).parents[1] / "tasks/upgrade.yml"),
    "gpu_maintenance_reboot": True,
}


def test_a_node_stays_closed_after_failed_tasks_and_takes_jobs_again_after_the_reboot(lab):
    cluster, node = Cluster(lab), lab["node2"]
    lab.playbook("slicewise.gpu.apply", limit="node2")  # Other tests give the node types that the inventory lacks.
    layouts, gres, boots = node.simulator.layouts(), cluster.gres("node2"), node.boots()

    lab.playbook("slicewise.gpu.maintain", variables={**MAINTENANCE, "upgrade_fails": True}, fails=True)
    assert (cluster.state("node2"), node.boots()) == ("drained", boots)
    assert "No such package." in cluster.field("node2", "Reason")

    lab.playbook("slicewise.gpu.maintain", variables=MAINTENANCE)
    assert [state.rstrip("*") for state in cluster.head.read("/tmp/states").split()] == ["drained"] * 2
    assert (node.simulator.layouts(), cluster.gres("node2"), node.boots()) == (layouts, gres, boots + 1)
    (given,) = cluster.srun("--nodelist=node2 --gres=gpu:1")
    assert given in str(node.simulator.gpus())
