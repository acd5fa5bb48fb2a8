"""The real playbooks and modules on a simulated host, beside a scripted cluster."""

import json

import pytest
from ansible_collections.slicewise.gpu.plugins.action import kubernetes_node
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes import steps
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.node import PluginState
from cdi_checks import install_toolkit
from gpusim.workloads import CHECKPOINT, KUBELET
from kube_objects import PLUGIN_LABEL, SMALL, plugin, pod
from quick_plays import Run
from scripted_cluster import ScriptedCluster

INVENTORY = {"gpu_kubernetes": True, "kubernetes_node_timeout": 20, "mig_persist": False, "mig_services": []}


class ClusterOfHost(ScriptedCluster):
    """Its plugin registers the host's one slice as it starts."""

    def __init__(self, host):
        super().__init__(daemons=[plugin(MIG_STRATEGY="mixed")])
        self.host = host
        self._register()

    def _act(self):
        before = len(self.pods)
        super()._act()
        if len(self.pods) > before:
            self._register()

    def _register(self):
        ids = [one["uuid"] for instance in self.host.gpus()[0]["instances"] for one in instance["compute"]]
        checkpoint = self.host.root / KUBELET / CHECKPOINT
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        checkpoint.write_text(json.dumps({"Data": {"PodDeviceEntries": None, "RegisteredDevices": {SMALL: ids}}}))


@pytest.fixture
def cluster(make_host, monkeypatch):
    host = make_host("a100-80gb")
    host.seed(0, "1g.10gb@0")
    install_toolkit(host)  # For the device nodes.
    boot_id = host.root / "proc/sys/kernel/random/boot_id"
    boot_id.parent.mkdir(parents=True, exist_ok=True)
    boot_id.write_text("boot")
    found = ClusterOfHost(host)
    monkeypatch.setattr(kubernetes_node, "Api", lambda *_arguments, **_options: found)
    monkeypatch.setattr(steps, "_BINDING_SECONDS", 0)
    return found


@pytest.fixture
def apply(cluster, module_server):
    """Gives the run, and how many of its modules were the Kubernetes participant's."""

    def play(start):
        results, layout = [], [{"instances": [{"profile": "1g.10gb", "start": start}]}]
        run = Run(cluster.host, module_server, {**INVENTORY, "mig_layout": layout}, results.append).play("apply")
        return run, sum("boot_id" in result for result in results)

    return play


@pytest.mark.parametrize(("start", "runs"), [(0, 0), (3, 3)])
def test_what_a_node_costs_in_module_runs(cluster, apply, start, runs):
    run, counted = apply(start)
    assert run.succeeded, run.output
    assert (cluster.host.layout(0), counted, cluster.now.is_held) == ([f"1g.10gb@{start}"], runs, False)


def test_a_held_node_that_has_got_another_owner_is_released_and_not_changed(cluster, apply):
    cluster.patch(None, cluster.now.holding(PluginState(PLUGIN_LABEL)))
    cluster.patch(None, cluster.now.pausing([PLUGIN_LABEL]))
    cluster.pods.append(pod("dra", {"name": "gpus", "env": [{"name": "FEATURE_GATES", "value": "DynamicMIG=true"}]}))
    run, _counted = apply(3)
    assert (run.succeeded, "DRA driver" in run.output) == (False, True), run.output
    assert (cluster.host.layout(0), cluster.now.is_held) == (["1g.10gb@0"], False)
