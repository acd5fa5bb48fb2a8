from types import SimpleNamespace

from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.batches import decide
from ansible_collections.slicewise.gpu.plugins.plugin_utils._variables import Variables


def slurm_node(held=False, disruptive=True, mig="differs"):
    return {
        "_gpu_progress": {"participants": ["mig", "slurm"]},
        "_gpu_plan_mig": {"status": mig, "waitable": True, "has_others": True},
        "_gpu_plan_slurm": {
            "status": "differs",
            "disruptive": disruptive,
            "held": held,
            "most_drained": 3,
            "waits": True,
        },
    }


def choose(hosts):
    templar = SimpleNamespace(template=lambda value: value)
    return decide(Variables({"hostvars": hosts, "ansible_play_hosts_all": list(hosts)}, templar))


def test_no_batch_drains_more_than_gpu_max_unavailable():
    assert choose({f"n{number}": slurm_node() for number in range(50)})["batches"] == [1, 3]


def test_batches_that_drain_nothing_are_not_capped():
    assert choose({f"n{number}": slurm_node(disruptive=False) for number in range(50)})["batches"] == [1, 5]


def test_nodes_with_jobs_take_part_and_kept_drains_go_first():
    assert choose({"n1": slurm_node(mig="busy"), "n2": slurm_node(held=True)})["queue"] == ["n2", "n1"]
