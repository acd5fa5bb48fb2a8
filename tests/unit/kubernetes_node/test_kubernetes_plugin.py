"""The device plugin's settings, the layouts that it serves, and what it offers."""

from types import SimpleNamespace

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.obstacles import (
    obstacles_to_a_change,
    other_owners,
)
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.planning import plan
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.plugin import Plugin, unservable
from kube_objects import GONE, PLUGIN_LABEL, SMALL, asking, gpu, node, plugin, pod, snapshot

TWO = [gpu(0, "1g.10gb", "1g.10gb"), gpu(1)]
ALL = {SMALL: ["0/0", "0/1"], "nvidia.com/gpu": ["1/0"]}
LABELLED = node(labels={"nvidia.com/mig.strategy": "single"})


@pytest.mark.parametrize(
    ("its_pod", "its_node", "strategy"),
    [
        (plugin(), node(), "none"),
        (plugin(), LABELLED, "none"),  # The label outlives the feature discovery that made it.
        (plugin(MIG_STRATEGY="mixed", name="nvidia-device-plugin"), LABELLED, "mixed"),
        (plugin("--mig-strategy=single", MIG_STRATEGY="mixed"), node(), "single"),
        (plugin("--mig-strategy", "mixed"), node(), "mixed"),
        (plugin(CONFIG_FILE="/config/config.yaml"), LABELLED, "single"),
        (plugin(CONFIG_FILE="/config/config.yaml"), node(allocatable={SMALL: 1}), "mixed"),
        (plugin(CONFIG_FILE="/config/config.yaml"), node(allocatable={SMALL: 0}), None),
    ],
)
def test_the_strategy(its_pod, its_node, strategy):
    assert Plugin.among([pod("other"), its_pod], {}).strategy(its_node) == strategy


@pytest.mark.parametrize(
    ("strategy", "gpus", "cause"),
    [
        ("none", [gpu(0)], None),
        ("none", [gpu(0, "7g.80gb")], "offers no slices"),
        ("single", [gpu(0), gpu(1)], None),
        ("single", [gpu(0, "1c.3g.40gb", "1c.3g.40gb")], None),
        ("single", [gpu(0, "1g.10gb"), gpu(1, "1g.10gb+me")], "one kind"),
        ("single", TWO, "on all"),
        ("single", [gpu(0, "1g.10gb"), gpu(1, enabled=True)], "slices on every GPU"),
        ("mixed", [*TWO, gpu(2, enabled=True), gpu(3, "1g.10gb+me")], None),
        ("mixed", [gpu(0, "1c.3g.40gb")], "cannot offer 1c.3g.40gb"),
        (None, TWO, None),
    ],
)
def test_what_a_strategy_serves(strategy, gpus, cause):
    found = unservable(strategy, gpus)
    assert found is None if cause is None else cause in found


@pytest.mark.parametrize(
    ("looked_at", "is_stale", "mismatch"),
    [
        (snapshot(TWO, ALL), False, None),
        (snapshot(TWO, {f"{SMALL}.shared": ["0/0", "0/0", "0/1", "0/1"], "nvidia.com/gpu": ["1/0"]}), False, None),
        (snapshot(TWO, {**ALL, "nvidia.com/hostdev": ["0000:08:00.2"]}), False, None),
        (snapshot(TWO, ALL, capacity={"nvidia.com/rdma_shared": "1k"}), False, None),
        (snapshot(TWO, {SMALL: ["0/0", "0/1"]}), False, None),  # The site hides GPU 1.
        (snapshot(TWO, {**ALL, SMALL: ["0/0", GONE]}), True, "lacks 1 x 1g.10gb"),
        (snapshot(TWO, {**ALL, SMALL: ["0/0", "0/1", GONE]}), True, "no longer exist"),
        (snapshot(TWO, {**ALL, SMALL: ["0/0"]}), True, "lacks 1 x 1g.10gb"),
        (snapshot(TWO, {**ALL, SMALL: ["0/0"]}, capacity={SMALL: 2}), False, "lacks 1 x 1g.10gb"),  # One is unhealthy.
        (snapshot(TWO, ALL, allocatable={SMALL: 7, "nvidia.com/gpu": 1}), False, "its kubelet has 1 x"),
        (snapshot(TWO, ALL, allocatable={SMALL: 0}), False, "offers nothing"),
        (snapshot(TWO, ALL, ready="Unknown"), False, "not ready"),
        (snapshot([gpu(0, "1g.10gb", "1g.10gb", is_excluded=True), gpu(1)], {**ALL, SMALL: ["0/0"]}), False, None),
    ],
)
def test_the_offer_against_the_devices(looked_at, is_stale, mismatch):
    found = looked_at.mismatch(going_back=False)
    assert looked_at.offer.is_stale == is_stale
    assert found is None if mismatch is None else mismatch in found


def test_a_plugin_that_did_not_work_before_does_not_keep_the_node_cordoned():
    assert snapshot(TWO, ALL, allocatable={}).mismatch(going_back=True) is None


MPS = pod("mps", {"name": "mps-control-daemon-ctr"}, owner="DaemonSet", nodeSelector={PLUGIN_LABEL: "true"})
CLIENT = pod("client", asking({"nvidia.com/gpu": 1}))


@pytest.mark.parametrize(
    ("looked_at", "cause"),
    [
        (snapshot(TWO, ALL, [plugin(), CLIENT]), None),
        (snapshot(TWO, ALL, [plugin(), MPS]), None),
        (snapshot(TWO, {}, []), None),
        (snapshot(TWO, ALL, [plugin(), MPS, CLIENT]), "stop MPS under ml/client"),
        (
            snapshot(TWO, ALL, [pod("bare", {"name": "nvidia-device-plugin"}, nodeSelector={PLUGIN_LABEL: "true"})]),
            "paused",
        ),
        (snapshot(TWO, ALL, []), "nothing to pause"),
        (snapshot(TWO, ALL, [plugin(DEVICE_ID_STRATEGY="index")]), "by index"),
        (snapshot(TWO, ALL, ready="False"), "not Ready"),
        (snapshot(TWO, None, allocatable={SMALL: 2}), "checkpoint"),
        (snapshot(TWO, ALL, capacity={"amd.com/gpu": 8}), "AMD"),
    ],
)
def test_obstacles(looked_at, cause):
    assert [cause in found for found in obstacles_to_a_change(looked_at)] == ([True] if cause else [])


@pytest.mark.parametrize(("gates", "owners"), [("A=false, DynamicMIG=true", 1), ("DynamicMIG=false", 0)])
def test_dynamic_mig_owns_a_node_before_it_has_published_anything(gates, owners):
    driver = pod("dra", {"name": "gpus", "env": [{"name": "FEATURE_GATES", "value": gates}]})
    assert len(list(other_owners(snapshot(TWO, {}, [driver]), {"compute-domain.nvidia.com"}))) == owners


@pytest.mark.parametrize(
    ("looked_at", "withheld", "is_changeable"),
    [
        (snapshot(TWO, ALL), [], True),
        (snapshot(TWO, {"nvidia.com/gpu": ["1/0"]}), ["pci0"], True),
        (snapshot(TWO, {}, []), ["pci0", "pci1"], True),
        (snapshot(TWO, ALL, [plugin(MIG_STRATEGY="mixed", DEVICE_ID_STRATEGY="index")]), [], False),
    ],
)
def test_a_converged_node_tells_a_pass_what_is_of_no_use(looked_at, withheld, is_changeable):
    api = SimpleNamespace(dra_drivers=lambda name: ())
    found = plan(api, looked_at, {"devices_will_change": False, "in_the_way": [], "coming_gpus": []})
    assert (found["status"], found["withheld"], not found["unchangeable"]) == ("converged", withheld, is_changeable)
