"""The real playbooks and modules on a simulated host, beside a scripted cluster."""

import json

import pytest
from ansible_collections.slicewise.gpu.plugins.action import kubernetes_node
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes import steps
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.daemons import DRIVER_LABEL
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.node import PluginState
from cdi_checks import install_toolkit
from gpusim.driver_pod import DriverPod
from gpusim.workloads import CHECKPOINT, KUBELET, add_pod, end_pod
from kube_objects import PLUGIN_LABEL, SMALL, plugin, pod
from quick_plays import Failed, Killed, Run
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

    def add_driver_pod(self):
        driver = pod("driver", owner="DaemonSet", nodeSelector={DRIVER_LABEL: "true"})
        self.given["metadata"]["labels"][DRIVER_LABEL] = "true"
        self.daemons.append(driver)
        self.pods.append(driver)
        return driver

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


@pytest.fixture
def play(cluster, module_server, tmp_path):
    """play("maintain", upgrade) has that function as the site's task."""
    (tmp_path / "tasks.yml").write_text(json.dumps([{"ansible.builtin.command": "upgrade"}]))
    given = {"gpu_hosts": "node", "gpu_maintenance": "r580", "gpu_maintenance_tasks": str(tmp_path / "tasks.yml")}
    given.update(gpu_selftest_gpu=0, gpu_selftest_file=str(tmp_path / "result.json"), mig_busy_timeout=0)

    def run(playbook, upgrade=None, after_module=lambda _result: None, **variables):
        started = Run(cluster.host, module_server, INVENTORY, after_module)
        started.commands["upgrade"] = upgrade
        return started.play(playbook, **{**given, **variables})

    return run


def fail():
    raise Failed({"msg": "No such package."})


@pytest.mark.parametrize(("playbook", "reboots"), [("maintain", False), ("maintain", True), ("selftest", False)])
def test_an_operation_runs_on_a_closed_node_and_gives_it_back(cluster, play, playbook, reboots):
    def upgrade():
        assert (cluster.now.is_closed, cluster.pods) == (True, [])
        cluster.host.reload_driver()

    run = play(playbook, upgrade, gpu_maintenance_reboot=reboots)
    assert run.succeeded, run.output
    assert cluster.states and cluster.host.journal()
    assert (cluster.host.layout(0), cluster.now.is_held, len(cluster.pods)) == (["1g.10gb@0"], False, 1)


def test_a_node_whose_maintenance_has_failed_stays_closed_until_one_comes_through(cluster, play):
    assert play("maintain", fail).is_failed
    assert "The maintenance r580 is unfinished" in play("selftest").output
    cluster.pods.append(pod("web"))
    assert "still runs ml/web" in play("maintain", gpu_maintenance="r590", gpu_maintenance_reboot=True).output
    assert (cluster.now.is_closed, cluster.now.paused_labels) == (True, [PLUGIN_LABEL])
    assert play("maintain", lambda: None).succeeded and not cluster.now.is_held


@pytest.mark.parametrize("is_node", [True, False])
def test_apply_gives_a_failed_maintenance_up(cluster, play, is_node):
    assert play("maintain", fail, gpu_kubernetes=is_node).is_failed
    for playbook in ("apply", "selftest"):
        assert (run := play(playbook, gpu_kubernetes=is_node)).succeeded, run.output
    assert not cluster.now.is_held


def test_a_driver_that_does_not_come_back_from_a_maintenance_leaves_the_node_closed(cluster, play):
    container, driver = DriverPod(cluster.host), cluster.add_driver_pod()
    container.start()

    def upgrade():
        container.stop()
        cluster.pods.remove(driver)

    closed = []
    options = {"mig_reboot_timeout": 1, "kubernetes_node_timeout": 1}
    run = play("maintain", upgrade, lambda _result: closed.append(cluster.now.is_closed), **options)
    assert "driver pod is not ready" in run.output
    assert (all(closed[closed.index(True) :]), cluster.now.is_closed, cluster.pods) == (True, True, [driver])


def test_the_next_run_lets_the_driver_back_onto_a_node_that_a_killed_run_holds(cluster, play):
    def kill(_result):
        if cluster.now.is_closed:
            raise Killed

    container, driver = DriverPod(cluster.host), cluster.add_driver_pod()
    container.start()
    layout = [{"instances": [{"profile": "1g.10gb", "start": 3}]}]
    assert play("apply", after_module=kill, mig_layout=layout).is_killed
    container.stop()
    cluster.pods.remove(driver)

    assert "driver pod is not ready" in play("plan", mig_layout=layout).output and cluster.pods == []
    assert "node deferred" in (run := play("apply", mig_layout=layout)).output, run.output
    assert (cluster.now.is_closed, cluster.pods) == (True, [driver])
    container.start()
    (container.root / "dev").rmdir()  # The simulated nodes are the host's.
    assert (run := play("apply", mig_layout=layout)).succeeded, run.output
    assert (cluster.host.layout(0), cluster.now.is_held) == (["1g.10gb@3"], False)


def test_a_layout_that_maintain_only_finds_holds_back_no_other_host(cluster, play):
    cluster.daemons[:] = cluster.pods[:] = [plugin(MIG_STRATEGY="none")]
    run = play("maintain", fail)
    assert "node deferred" in run.output and "cannot serve" in run.output, run.output
    assert cluster.states == []


@pytest.mark.parametrize("may_evict", [True, False])
def test_maintain_evicts_a_pod_on_a_gpu_only_if_the_site_allows_that(cluster, play, may_evict):
    (cluster.host.root / KUBELET / CHECKPOINT).unlink()
    uid = add_pod(cluster.host, "train", SMALL, [cluster.host.uuid(0, 0)])
    trainer = pod("train", owner="ReplicaSet")
    trainer.given["metadata"]["uid"] = uid
    cluster.pods.append(trainer)

    def leave(_cluster):
        if cluster.evicted and trainer in cluster.pods:
            cluster.pods.remove(trainer)
            end_pod(cluster.host, uid)

    cluster.meanwhile = leave
    run = play("maintain", lambda: None, kubernetes_node_evict=may_evict)
    assert (run.succeeded, cluster.evicted, cluster.now.is_held) == (may_evict, ["train"][:may_evict], False), (
        run.output
    )
