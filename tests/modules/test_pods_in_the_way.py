"""Which pods `mig_plan` names for eviction."""

from itertools import combinations

import pytest
from gpusim.workloads import add_pod, end_pod, occupy

SEVEN = [f"1g@{start}" for start in range(7)]


def give(host, name, *places):
    return add_pod(host, name, "nvidia.com/mig-1g.10gb", [host.uuid(gpu, start) for gpu, start in places])


def in_the_way(run_module, host, layout, **options):
    plan = run_module(host, "mig_plan", layout=layout, persist=False, **options)
    assert plan["status"] == "busy"
    return sorted(holder["name"].partition("/")[2] for holder in plan["in_the_way"])


def test_a_slice_that_many_pods_share_is_spared(host, run_module):
    host.seed(0, *SEVEN)
    for name, start in (("a", 4), ("b", 4), ("c", 4), ("d", 0), ("e", 3)):
        give(host, name, (0, start))
    assert in_the_way(run_module, host, {"3g": 1, "1g": 3}) == ["d", "e"]


def test_a_pod_that_goes_anyway_frees_its_other_gpu(make_host, run_module):
    host = make_host("a100-80gb", "a100-80gb")
    host.seed(0, "1g@0")
    host.seed(1, *SEVEN)
    give(host, "both", (0, 0), (1, 0))
    give(host, "other", (1, 4))
    layout = [{"gpus": [0], "instances": {"7g": 1}}, {"gpus": [1], "instances": {"3g": 1, "1g": 3}}]
    assert in_the_way(run_module, host, layout) == ["both"]


@pytest.mark.parametrize("kind", ["process", "container", "protect"])
def test_none_is_named_if_something_else_would_stay_in_the_way(host, run_module, kind):
    host.seed(0, *SEVEN)
    give(host, "a", (0, 0))
    if kind != "protect":
        occupy(host, kind, 0, 5)
    assert in_the_way(run_module, host, "all-7g", protect=[host.uuid(0, 5)] if kind == "protect" else []) == []


def test_no_smaller_set_would_do(make_host, run_module):
    layout, starts = {"2g": 2, "1g": 3}, (0, 1, 3, 4, 5)

    def busy_host():
        host = make_host("a100-80gb")
        host.seed(0, *SEVEN)
        return host, {str(start): give(host, str(start), (0, start)) for start in starts}

    def is_reached_without(names):
        host, uids = busy_host()
        for name in names:
            end_pod(host, uids[name])
        return not run_module(host, "mig_layout", layout=layout).get("failed")

    named = in_the_way(run_module, busy_host()[0], layout)
    assert is_reached_without(named)
    assert not any(map(is_reached_without, combinations(map(str, starts), len(named) - 1)))
