import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.batches import batch_sizes, decide
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.progress import HostProgress
from ansible_collections.slicewise.gpu.plugins.plugin_utils._variables import Variables

CONVERGED = {"status": "converged", "summary": "no drift", "has_others": True}
DUE = {"status": "differs", "summary": "due", "disruptive": True, "writes": True}
UNREACHABLE = {"unreachable": True, "msg": "No route to host"}


def decision(policy, hosts, localhost=(), **variables):
    """`hosts` has each one's plans by participant."""
    hostvars = {"localhost": dict(localhost)}
    for name, plans in hosts.items():
        hostvars[name] = {f"_gpu_plan_{participant}": plan for participant, plan in plans.items()}
        hostvars[name].update(_gpu_policy=policy, _gpu_progress=HostProgress(list(plans)).stored())
    given = {"hostvars": hostvars, "ansible_play_hosts_all": list(hosts), "_gpu_policy": policy}
    return decide(Variables({**given, **variables}))


@pytest.mark.parametrize(
    ("second", "most", "queue"),
    [
        ({"mig": CONVERGED, "maintenance": DUE}, 1, ["first", "second"]),
        ({"mig": CONVERGED, "maintenance": {**DUE, "is_begun": True}}, 1, ["second", "first"]),
        ({"mig": CONVERGED, "maintenance": {**DUE, "is_begun": True, "status": "broken"}}, 2, []),
        ({"mig": UNREACHABLE}, 1, []),
        ({"mig": UNREACHABLE}, 2, ["first"]),
    ],
)
def test_a_maintenance_takes_no_new_host_while_one_may_not_have_come_back(second, most, queue):
    hosts = {"first": {"mig": CONVERGED, "maintenance": DUE}, "second": second}
    assert decision("maintain", hosts, gpu_max_unavailable=most)["queue"] == queue


@pytest.mark.parametrize(("changes_mode", "queue"), [(False, ["node"]), (True, [])])
def test_a_pass_leaves_a_change_of_mode_to_apply(changes_mode, queue):
    hosts = {"node": {"mig": {**DUE, "stamp": "last", "changes_mode": changes_mode}}}
    assert decision("rebalance", hosts, {"_gpu_pass": {"orders": {"node": {"stamp": "last"}}}})["queue"] == queue


@pytest.mark.parametrize(
    ("serial", "sizes"),
    [
        (None, [1, 5]),
        ("  ", [1, 5]),
        (3, [3]),
        ("3\r\n", [3]),
        ([1, "25%"], [1, 12]),
        ("1, 25 %", [1, 12]),
        ('[1, "25%"]', [1, 12]),
        ("1%", [1]),
    ],
)
def test_batch_sizes_of_fifty_hosts(serial, sizes):
    assert batch_sizes(serial, 50) == sizes


@pytest.mark.parametrize("serial", [0, "-1", "1.5", "all", "0%"])
def test_a_size_that_could_mean_every_host_is_refused(serial):
    with pytest.raises(Invalid, match="gpu_serial"):
        batch_sizes(serial, 50)
