"""The steps, with moments and orders of events that a real cluster does not give on demand."""

from types import SimpleNamespace

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base import waiting
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Busy, DriverError
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes import steps as steps_module
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.node import HOLD, PAUSED
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.settings import Settings
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.steps import NodeSteps
from kube_objects import GONE, PLUGIN_LABEL, SMALL, asking, gpu, node, plugin, pod, snapshot
from scripted_cluster import ScriptedCluster

PLUGIN = plugin(MIG_STRATEGY="mixed")
DRIVER_LABEL, DISCOVERY_LABEL = (f"nvidia.com/gpu.deploy.{name}" for name in ("driver", "gpu-feature-discovery"))
DRIVER = pod("driver", owner="DaemonSet", nodeSelector={DRIVER_LABEL: "true"})
STARTED = {"phase": "Running", "startTime": "1970-01-01T00:10:00Z"}
DISCOVERY = pod(
    "gfd", {"name": "gpu-feature-discovery"}, owner="DaemonSet", status=STARTED, nodeSelector={DISCOVERY_LABEL: "true"}
)
FEATURES = {"nvidia.com/gpu.count": "1", "nvidia.com/gfd.timestamp": "5"}


def tainted():
    return {"taints": [{"key": HOLD, "effect": "NoSchedule"}]}


@pytest.fixture
def clock(monkeypatch):
    """Time passes only in a sleep, which first calls `clock.tick`."""

    def sleep(seconds):
        clock.tick()
        clock.now += seconds

    clock = SimpleNamespace(now=0, tick=lambda: None, sleep=sleep, monotonic=lambda: clock.now)
    for module in (waiting, steps_module):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def steps(tmp_path, clock):
    def make(cluster, before_read=lambda host: None, **read):
        host = {**snapshot([gpu(0, "1g.10gb")], {SMALL: ["0/0"]}).host, "other_holders": "", "holding_pods": [], **read}
        host["has_driver"] = True
        return NodeSteps(cluster, Settings(evicts=True), "gpu01", lambda: before_read(host) or dict(host), tmp_path)

    return make


def test_a_cordon_that_is_made_while_we_hold_the_node_stays(steps):
    cluster = ScriptedCluster(daemons=[PLUGIN])
    steps(cluster).drain()
    assert not cluster.now.is_cordoned, "kubectl cordon would write nothing"
    cluster.given["spec"]["unschedulable"] = True
    steps(cluster).release(going_back=False, stuck=None)
    assert (cluster.now.is_cordoned, cluster.now.is_held, cluster.pods) == (True, False, [PLUGIN])


def test_a_pause_that_somebody_else_made_stays_and_nothing_is_awaited(steps):
    cluster = ScriptedCluster(daemons=[PLUGIN], labels={PLUGIN_LABEL: "paused-for-driver-upgrade"})
    cluster.node("gpu01")
    steps(cluster).drain()
    steps(cluster).release(going_back=False, stuck=None)
    assert (cluster.now.labels[PLUGIN_LABEL], cluster.now.is_held) == ("paused-for-driver-upgrade", False)


def test_the_nodes_that_other_runs_hold_count_towards_the_limit(steps):
    other, cluster = ScriptedCluster(daemons=[PLUGIN], name="gpu02"), ScriptedCluster(daemons=[PLUGIN])
    steps(other).drain()
    cluster.held_nodes = [other.now] * Settings().most_unavailable
    with pytest.raises(Busy, match="gpu_max_unavailable is 10, and we hold gpu02"):
        steps(cluster).drain()
    assert cluster.states == []


def test_the_taint_is_lifted_for_the_daemons_only_while_the_node_has_no_gpu_to_give_out(steps):
    cluster = ScriptedCluster(daemons=[PLUGIN], lag=8)
    steps(cluster).drain()
    steps(cluster).sync(going_back=False)
    assert (False, False) in cluster.states
    assert (False, True) not in cluster.states
    assert (cluster.now.is_closed, cluster.pods) == (True, [PLUGIN])


@pytest.mark.parametrize("step", [NodeSteps.rejoin, lambda steps: steps.release(True, stuck="No driver.")])
def test_the_taint_is_not_lifted_for_the_driver_while_the_node_still_offers_gpus(steps, step):
    cluster = ScriptedCluster(daemons=[PLUGIN, DRIVER], labels={DRIVER_LABEL: "true"}, lag=10_000)
    steps(cluster).drain()
    cluster.pods.clear()
    step(steps(cluster))
    assert cluster.now.is_closed


def test_a_node_that_cannot_go_back_while_it_is_open_for_daemons_gets_its_taint_again(steps):
    cluster = ScriptedCluster(daemons=[PLUGIN, DRIVER], labels={DRIVER_LABEL: "true"})
    steps(cluster).drain()
    cluster.patch(None, cluster.node("gpu01").opening())
    assert not cluster.now.is_closed
    steps(cluster).release(going_back=True, stuck="The tasks failed.")
    assert (cluster.now.is_closed, cluster.now.hold.reason) == (True, "could not go back: The tasks failed.")


def test_a_change_reads_the_host_three_times_however_slow_the_kubelet_is(steps):
    cluster, reads = ScriptedCluster(daemons=[PLUGIN], lag=40), []
    counted = steps(cluster, reads.append)
    counted.drain()
    counted.sync(going_back=False)
    counted.release(going_back=False, stuck=None)
    assert (len(reads), cluster.now.is_held) == (3, False)


def test_as_many_devices_as_before_are_not_taken_for_the_same(steps, clock):
    cluster = ScriptedCluster([PLUGIN])

    def registered(host):
        return host.update(registered={SMALL: ["0/0" if clock.now > 3 else GONE]})

    steps(cluster, registered).sync(going_back=False)
    assert 3 < clock.now < Settings().timeout


def test_the_node_is_not_released_before_the_driver_manager_has_given_our_pause_back(steps, clock):
    cluster = ScriptedCluster(daemons=[PLUGIN])
    steps(cluster).drain()
    labels = cluster.given["metadata"]["labels"]
    labels[PLUGIN_LABEL] = f"{PAUSED}_paused-for-driver-upgrade"
    clock.tick = lambda: labels.update({PLUGIN_LABEL: PAUSED} if "driver" in labels[PLUGIN_LABEL] else {})
    steps(cluster).release(going_back=False, stuck=None)
    assert (labels[PLUGIN_LABEL], cluster.pods) == ("true", [PLUGIN])


@pytest.mark.parametrize("step", [NodeSteps.rejoin, lambda steps: steps.release(True, stuck="No driver.")])
@pytest.mark.parametrize("has_driver_pod", [True, False])
def test_our_taint_does_not_keep_the_driver_s_pod_away(steps, step, has_driver_pod):
    cluster = ScriptedCluster(daemons=[PLUGIN, DRIVER][: 1 + has_driver_pod], labels={DRIVER_LABEL: "true"})
    steps(cluster).drain()
    cluster.pods.clear()
    step(steps(cluster))
    assert (cluster.node("gpu01").is_closed, cluster.pods) == (True, [DRIVER] if has_driver_pod else [])


def test_a_driver_s_pod_that_is_replaced_a_while_after_the_boot_is_let_in(steps, clock):
    cluster = ScriptedCluster(daemons=[PLUGIN, DRIVER], labels={DRIVER_LABEL: "true"})
    steps(cluster).drain()
    clock.tick = lambda: cluster.pods.clear() if 60 < clock.now < 70 else None
    steps(cluster, lambda host: host.update(has_driver=clock.now > 100)).rejoin()
    assert (cluster.now.is_closed, cluster.pods) == (True, [DRIVER])


def test_a_stuck_node_stays_closed_for_a_missing_pod_that_is_not_the_driver_s(steps):
    toolkit = {"nvidia.com/gpu.deploy.container-toolkit": "true"}
    cluster = ScriptedCluster(daemons=[PLUGIN, pod("toolkit", owner="DaemonSet", nodeSelector=toolkit)], labels=toolkit)
    steps(cluster).drain()
    cluster.pods.clear()
    steps(cluster).release(going_back=True, stuck="The tasks failed.")
    assert all(is_closed for is_closed, _offers in cluster.states)


def test_another_node_s_damaged_record_does_not_stop_this_one(steps):
    cluster = ScriptedCluster(daemons=[PLUGIN])
    cluster.held_nodes = [node("gpu02", labels={HOLD: "true"}, annotations={HOLD: '{"version": 99}'})]
    steps(cluster).drain()
    assert cluster.now.is_closed


@pytest.mark.parametrize("in_the_pause", [FEATURES, {}], ids=["old labels", "no labels"])
@pytest.mark.parametrize("come_back", [True, False])
def test_the_release_waits_for_the_labels_of_feature_discovery(steps, clock, in_the_pause, come_back):
    cluster = ScriptedCluster(daemons=[PLUGIN, DISCOVERY], labels={DISCOVERY_LABEL: "true", **FEATURES})
    steps(cluster).drain()
    labels = cluster.given["metadata"]["labels"]
    for label in FEATURES.keys() - in_the_pause:
        del labels[label]
    new = {**FEATURES, "nvidia.com/gfd.timestamp": "601"}
    clock.tick = lambda: labels.update(new if come_back and clock.now > 60 else {})
    releasing = steps(cluster)
    releasing.release(going_back=False, stuck=None)
    assert (new.items() <= labels.items(), len(releasing.warnings)) == (come_back, not come_back)
    assert not cluster.now.is_held


def test_a_plugin_that_lacked_a_slice_before_does_not_keep_the_node_closed(steps):
    cluster, gpus = ScriptedCluster(daemons=[PLUGIN]), [gpu(0, "1g.10gb", "1g.10gb")]
    steps(cluster, gpus=gpus).drain()
    with pytest.raises(DriverError, match=r"lacks 1 x 1g\.10gb"):
        steps(cluster, gpus=gpus).sync(going_back=False)
    steps(cluster, gpus=gpus).release(going_back=True, stuck=None)
    assert not cluster.now.is_held


def test_the_plugin_is_not_paused_under_a_pod_that_the_kubelet_has_yet_to_admit(steps):
    cluster = ScriptedCluster([PLUGIN, pod("late", asking({SMALL: 1}), status={"phase": "Pending"})])
    with pytest.raises(Busy, match="has not started all its new pods: ml/late"):
        steps(cluster).drain()
    assert (cluster.now.is_closed, cluster.now.paused_labels) == (True, [])


def test_a_step_does_not_end_while_a_paused_pod_still_runs(steps):
    with pytest.raises(Busy, match="still runs pods that were paused: ml/plugin"):
        steps(ScriptedCluster([PLUGIN])).pause()


def test_no_pod_is_evicted_from_a_node_that_somebody_has_opened(steps):
    cluster = ScriptedCluster([pod("job")])
    with pytest.raises(Busy, match="Somebody has taken the taint"):
        steps(cluster).evict(["job"])
    assert cluster.evicted == []


def test_no_reboot_follows_if_the_node_was_opened_as_its_pods_left(steps):
    cluster = ScriptedCluster([pod("job")], meanwhile=lambda one: one.given["spec"].clear())
    with pytest.raises(Busy, match="Somebody has taken the taint"):
        steps(cluster).vacate()


def test_no_pod_is_evicted_for_a_reboot_that_other_work_forbids(steps):
    cluster = ScriptedCluster([pod("job")], spec=tainted())
    with pytest.raises(Busy, match=r"held by pid 7\. No pod was evicted"):
        steps(cluster, other_holders="pid 7").vacate()
    assert cluster.evicted == []


def test_an_evicted_pod_counts_until_its_process_has_left_the_gpu(steps):
    cluster = ScriptedCluster([pod("job"), pod("other")], spec=tainted())
    with pytest.raises(Busy, match="still runs pods that were evicted: job"):
        steps(cluster, holding_pods=["job", "other"]).evict(["job"])
    assert cluster.evicted == ["job"]


def test_no_pod_is_evicted_while_a_budget_forbids_a_later_one(steps):
    cluster = ScriptedCluster([pod("first"), pod("second")], budgeted=["second"], spec=tainted())
    with pytest.raises(Busy, match="disruption budget"):
        steps(cluster).evict(["first", "second"])
    assert cluster.evicted == []
