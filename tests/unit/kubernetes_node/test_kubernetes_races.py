"""Guards that depend on a moment or an order of events, which a real cluster does not give on demand."""

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Busy
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.api import ApiError
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.node import PAUSED
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.settings import Settings
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.steps import NodeSteps
from kube_objects import PLUGIN_LABEL, SMALL, asking, gpu, node, plugin, pod, snapshot

CORDONED = {"unschedulable": True}


class ScriptedApi:
    """Answers with one node and its pods, and notes the writes. An eviction calls `meanwhile`."""

    def __init__(self, pods, spec=None, meanwhile=lambda api: None, budgeted=()):
        self.pods, self.spec, self.meanwhile, self.budgeted = pods, spec, meanwhile, budgeted
        self.patches, self.evicted = [], []

    def node(self, _name):
        return node(spec=self.spec, allocatable={SMALL: 1})

    def nodes(self, _label):
        return []

    def dra_drivers(self, _name):
        return set()

    def pods_on(self, _name):
        return [one for one in self.pods if one.name not in self.evicted]

    def patch(self, _node, changes):
        self.patches.append(changes)
        return True

    def evict(self, victim, dry_run=False):
        if victim.name in self.budgeted:
            raise ApiError("The disruption budget forbids it.", 429)
        if not dry_run:
            self.evicted.append(victim.name)
            self.meanwhile(self)


@pytest.fixture
def steps(tmp_path):
    def make(api, **read):
        host = {**snapshot([gpu(0, "1g.10gb")], {SMALL: ["0/0"]}).host, "other_holders": "", "holding_pods": [], **read}
        return NodeSteps(api, Settings(evicts=True, timeout=0), "gpu01", lambda: host, tmp_path)

    return make


def test_the_plugin_is_not_paused_under_a_pod_that_the_kubelet_has_yet_to_admit(steps):
    api = ScriptedApi([plugin(MIG_STRATEGY="mixed"), pod("late", asking({SMALL: 1}), status={"phase": "Pending"})])
    with pytest.raises(Busy, match="has not started all its new pods: ml/late"):
        steps(api).drain()
    (patch,) = api.patches
    assert patch["spec"] == CORDONED
    assert patch["metadata"]["labels"].get(PLUGIN_LABEL) != PAUSED


def test_a_step_does_not_end_while_a_paused_pod_still_runs(steps):
    with pytest.raises(Busy, match="still runs pods that were paused: ml/plugin"):
        steps(ScriptedApi([plugin()])).pause()


@pytest.mark.parametrize("step", [lambda steps: steps.evict(["job"]), NodeSteps.vacate], ids=["evict", "vacate"])
def test_no_pod_is_evicted_from_a_node_that_somebody_has_uncordoned(steps, step):
    api = ScriptedApi([pod("job")])
    with pytest.raises(Busy, match="Somebody has uncordoned gpu01"):
        step(steps(api))
    assert api.evicted == []


def test_no_reboot_follows_if_the_node_was_uncordoned_as_its_pods_left(steps):
    api = ScriptedApi([pod("job")], CORDONED, meanwhile=lambda api: setattr(api, "spec", None))
    with pytest.raises(Busy, match="Somebody has uncordoned gpu01"):
        steps(api).vacate()


def test_no_pod_is_evicted_for_a_reboot_that_other_work_forbids(steps):
    api = ScriptedApi([pod("job")], CORDONED)
    with pytest.raises(Busy, match=r"held by pid 7\. No pod was evicted"):
        steps(api, other_holders="pid 7").vacate()
    assert api.evicted == []


def test_an_evicted_pod_counts_until_its_process_has_left_the_gpu(steps):
    api = ScriptedApi([pod("job"), pod("other")], CORDONED)
    with pytest.raises(Busy, match="still runs pods that were evicted: job"):
        steps(api, holding_pods=["job", "other"]).evict(["job"])
    assert api.evicted == ["job"]


def test_no_pod_is_evicted_while_a_budget_forbids_a_later_one(steps):
    api = ScriptedApi([pod("first"), pod("second")], CORDONED, budgeted=["second"])
    with pytest.raises(Busy, match="disruption budget"):
        steps(api).evict(["first", "second"])
    assert api.evicted == []
