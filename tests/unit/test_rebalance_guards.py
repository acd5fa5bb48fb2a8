"""Which hosts a pass reads, and which it may change."""

import os
import subprocess
import sys

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance import lock
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.reading import reading
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.scope import Scope
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.waiting import Job, Node, Queue
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.batches import decide
from ansible_collections.slicewise.gpu.plugins.plugin_utils._variables import Variables

ANY_MIX = {"on_demand": ["1g", "3g"]}
DIFFERS = {"status": "differs", "summary": "x"}


@pytest.fixture
def planned(make_host, run_module):
    """planned(mig={...}, slurm={...}) gives a surveyed host's variables. Its GPU 1 follows demand, 2 is excluded."""
    host = make_host(*["a100-80gb"] * 3)
    for index in range(3):
        host.seed(index, "3g@0")
    layout = [{"instances": {"3g": 1}}, {"gpus": "1,2", **ANY_MIX}]
    found = run_module(host, "mig_plan", layout=layout, persist=False, describe=True, exclude="2")

    def variables(mig=None, **others):
        plans = {"mig": {**found, "has_others": True, **(mig or {})}, **others}
        return {
            "_gpu_progress": {"participants": list(plans)},
            **{f"_gpu_plan_{name}": plan for name, plan in plans.items()},
        }

    return variables


@pytest.mark.parametrize(
    ("plans", "is_open"),
    [
        ({}, True),
        ({"mig": {**DIFFERS, "drift": ["boot"]}, "slurm": {**DIFFERS, "drift": ["copy"]}}, True),
        ({"mig": {**DIFFERS, "changing_gpus": [0]}}, False),
        ({"mig": {**DIFFERS, "changing_gpus": [1], "changes_mode": True}}, False),
        ({"mig": {**DIFFERS, "busy_gpus": [0]}}, False),
        ({"containers": DIFFERS}, False),
        ({"amd": {**DIFFERS, "drift": ["layout"]}}, False),
        ({"slurm": {**DIFFERS, "drift": ["copy", "settings"]}}, False),
        ({"mig": {**DIFFERS, "drift": ["interrupted"], "stamp": "process 7 #1"}}, False),
        ({"mig": {**DIFFERS, "drift": ["interrupted"], "stamp": "rebalance, process 7 #1"}, "dcgm": DIFFERS}, True),
    ],
)
def test_drift_that_is_not_the_pass_s_own_is_left_to_apply(planned, plans, is_open):
    found = reading("a", Node(), planned(**plans)).host
    assert (found.obstacle is None, [gpu.index for gpu in found.gpus]) == (is_open, [0, 1])


def failing(count, minutes):
    return {"setbacks": {"count": count, "seconds_since": minutes * 60, "run": "r7", "reason": "In use."}}


@pytest.mark.parametrize(
    ("count", "minutes", "left"), [(1, 0, 5), (1, 5, None), (2, 5, 5), (3, 19, 1), (70, 0, 240), (70, 240, None)]
)
def test_a_host_that_keeps_failing_is_tried_ever_more_seldom(planned, count, minutes, left):
    found = reading("a", Node(), planned(mig=failing(count, minutes))).host
    assert found.has_failed
    if left is None:
        assert found.obstacle is None
    else:
        assert f"tried again in {left} min" in found.obstacle
        assert "run r7: In use." in found.obstacle


def test_a_node_that_a_pass_left_closed_is_finished_at_once_but_not_for_ever(planned):
    node = Node({"7g.80gb": 1}, unfinished=True)
    first, second = (reading("a", node, planned(mig=failing(count, 0))) for count in (1, 2))
    assert (first.is_unfinished, first.host.node.closed, first.host.node.idle) == (True, None, None)
    assert (second.is_unfinished, bool(second.host.node.closed)) == (False, True)


@pytest.mark.parametrize(
    ("mig", "variables", "cause"),
    [
        ({**DIFFERS, "drift": ["rival"], "refusal": "A rival is enabled."}, {}, "A rival"),
        ({}, {"mig_protekt": ["chat"]}, "`mig_protekt` is set"),
    ],
)
def test_a_host_that_the_roll_out_would_refuse_is_not_chosen(planned, mig, variables, cause):
    assert cause in reading("a", Node(), {**planned(mig=mig), **variables}).host.obstacle


def test_a_host_whose_scheduler_has_no_switch_is_not_chosen(make_host, run_module):
    host = make_host("a100-80gb")
    host.seed(0, "3g@0")
    for path, text in {"systemd/system/x.wants/slurmd.service": "", "slurm/slurm.conf": "GresTypes=gpu\n"}.items():
        (host.root / "etc" / path).parent.mkdir(parents=True, exist_ok=True)
        (host.root / "etc" / path).write_text(text)
    found = {"_gpu_plan_mig": run_module(host, "mig_plan", layout=ANY_MIX, persist=False, describe=True)}
    assert "`gpu_slurm` is not set" in reading("a", Node(), found).host.obstacle
    assert reading("a", Node(), {**found, "gpu_slurm": False}).host.obstacle is None


def test_a_scheduler_s_plan_tells_what_it_withholds_and_whether_the_host_can_change(planned):
    plan = {"status": "converged", "withheld": ["0000:01:00.0"], "unchangeable": "The plugin cannot be paused."}
    found = reading("a", Node(), planned(kubernetes=plan)).host
    assert (found.withheld, found.obstacle) == (["0000:01:00.0"], "The plugin cannot be paused.")


def test_a_scheduler_s_plan_tells_how_it_would_give_out_new_slices(planned):
    plan = {"status": "converged", "replicas": {"1g.10gb": 4}, "refused_profiles": {"3g.*": "it is renamed"}}
    found = reading("a", Node(), planned(kubernetes=plan)).host
    assert (found.replicas, found.refused) == ({"1g.10gb": 4}, {"3g.40gb": "it is renamed"})


@pytest.mark.parametrize(
    ("plans", "queue"),
    [
        ({"mig": DIFFERS}, ["a"]),
        ({"mig": {"status": "busy", "waitable": True}, "slurm": DIFFERS}, []),
        ({"mig": {**DIFFERS, "stamp": "process 7 #1"}}, []),
        ({"mig": {**DIFFERS, "changes_mode": True}}, []),
        ({"mig": DIFFERS, "containers": {**DIFFERS, "disruptive": True}}, []),
    ],
)
def test_a_host_that_has_changed_since_it_was_read_gets_no_turn(planned, plans, queue):
    hostvars = {"a": planned(**plans), "localhost": {"_gpu_pass": {"orders": {"a": {"stamp": ""}}}}}
    given = {"hostvars": hostvars, "ansible_play_hosts_all": ["a"], "_gpu_policy": "rebalance", "gpu_serial": "100%"}
    decided = decide(Variables({**given, "gpu_wave": 3}))
    assert (decided["queue"], decided["batches"]) == (queue, [3])


def test_only_the_hosts_that_could_matter_are_read():
    layouts = {"open": ANY_MIX, "other": {"on_demand": "2g"}, "fixed": {"3g": 2}, "told": {"3g": 2}, "whole": "all-7g"}
    layouts.update(dict.fromkeys(("frozen", "closed", "elsewhere", "halfway"), ANY_MIX))
    nodes = {"frozen": Node({}, frozen="x"), "closed": Node(closed="x"), "told": Node({})}
    nodes["halfway"] = Node({}, unfinished=True)
    scope = Scope({name: {"mig_layout": layout} for name, layout in layouts.items()}, layouts)
    places = frozenset(layouts) - {"elsewhere"}
    assert scope.must_read(Queue([Job("x", {"3g.40gb": 1}, places)], nodes)) == ["open", "fixed", "halfway"]
    assert scope.must_read(Queue([Job("x", {"7g.80gb": 1}, places)], nodes)) == ["halfway"]


def test_an_idle_slice_spares_the_reading_unless_an_older_job_may_take_its_place():
    scope = Scope({name: {"mig_layout": ANY_MIX} for name in "ab"}, "ab")
    nodes = {"a": Node({"1g.10gb": 7}), "b": Node({})}
    older, younger = Job("x", {"3g.40gb": 1}, frozenset("a"), 1), Job("y", {"1g.10gb": 1}, frozenset("ab"), 2)
    assert scope.must_read(Queue([younger], nodes)) == []
    assert scope.must_read(Queue([older, younger], nodes)) == ["a", "b"]


def test_mig_waiting_is_one_queue_for_the_hosts_that_have_it():
    def jobs(**values):
        return Scope({name: {"mig_waiting": value} for name, value in values.items()}, values).queue().jobs

    (found,) = jobs(a={"3g": 2, "1g": 0}, b=" {3G: '2', 1g: 0}", c="")
    assert (found.slices, found.count, found.hosts) == ({"3g": 1}, 2, {"a", "b"})
    with pytest.raises(Invalid, match="a and b differ in `mig_waiting`"):
        jobs(a={"3g": 2}, b={"3g": 1})


def test_a_pass_holds_its_hosts_until_its_process_ends(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        assert lock.claim(tmp_path, other.pid, ["a", "b"]) is None
        assert lock.claim(tmp_path, os.getpid(), ["c"]) is None
        assert lock.claim(tmp_path, os.getpid(), ["b", "c"]) == other.pid
        other.kill()
    assert lock.claim(tmp_path, os.getpid(), ["b", "c"]) is None
