from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout import triage


def slurm_node(held=False, disruptive=True, mig="differs"):
    plan = {"status": "differs", "summary": "", "disruptive": disruptive, "held": held, "most_drained": 3}
    return {"gpu_slurm": True, "_gpu_plan_slurm": plan, "_gpu_plan_mig": {"status": mig, "waitable": True}}


def choose(hosts, **variables):
    return triage(list(hosts), {"hostvars": hosts, **variables})


def test_no_batch_drains_more_than_gpu_max_unavailable():
    assert choose({f"n{number}": slurm_node() for number in range(50)})["batches"] == [1, 3]


def test_batches_that_drain_nothing_are_not_capped():
    assert choose({f"n{number}": slurm_node(disruptive=False) for number in range(50)})["batches"] == [1, 5]


def test_nodes_with_jobs_take_part_and_kept_drains_go_first():
    assert choose({"n1": slurm_node(mig="busy"), "n2": slurm_node(held=True)})["queue"] == ["n2", "n1"]
