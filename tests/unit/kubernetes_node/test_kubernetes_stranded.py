"""A pod that got a whole GPU in the moment in which its slices came back with the driver."""

from dataclasses import replace

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes import steps
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.planning import plan
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.settings import Settings
from kube_objects import SMALL, gpu, plugin, pod, snapshot
from scripted_cluster import ScriptedCluster

PODS = [pod("early"), pod("other")]
NO_CHANGE = {"devices_will_change": False, "in_the_way": [], "coming_gpus": []}


def found(evicts, strategy="mixed"):
    seen = snapshot([gpu(0, "1g.10gb")], {SMALL: ["0/0"]}, [plugin(MIG_STRATEGY=strategy), *PODS])
    return replace(seen, settings=Settings(evicts=evicts), host={**seen.host, "pods_on_split_gpus": ["early", "gone"]})


@pytest.mark.parametrize(("evicts", "status"), [(False, "busy"), (True, "differs")])
def test_the_plan_names_it(evicts, status):
    planned = plan(ScriptedCluster(), found(evicts), NO_CHANGE)
    assert planned["status"] == status
    assert planned["summary"].startswith("ml/early got a whole GPU that is now in MIG mode")


@pytest.mark.parametrize(
    ("evicts", "strategy", "evicted"), [(True, "mixed", ["early"]), (False, "mixed", []), (True, "none", [])]
)
def test_it_alone_is_evicted_and_only_if_allowed(tmp_path, monkeypatch, evicts, strategy, evicted):
    monkeypatch.setattr(steps, "_BINDING_SECONDS", 0)
    seen = found(evicts, strategy)
    cluster = ScriptedCluster(PODS, daemons=seen.pods[:1])
    steps.NodeSteps(cluster, seen.settings, "gpu01", lambda: seen.host, tmp_path).drain()
    assert cluster.evicted == evicted
