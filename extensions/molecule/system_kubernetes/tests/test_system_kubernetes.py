"""Changes on a real cluster. Most runs give each of the two workers a case of its own."""

import base64
import json
import time

import yaml
from cluster_objects import DEVICE_PATHS, DRIVER_PATHS, SITE_LABEL, controller, pod_spec
from lab.commands import wait_until
from operator_site import LARGE, OFFER_OF_SEVEN, OFFER_WITH_3G, ONE_CHANGE, PLUGIN_LABEL, SEVEN, SMALL, WHOLE, WITH_3G

ON_DEMAND = "/etc/lab-capability-nodes-on-demand"
HOLD = "slicewise.gpu/hold"
EXPORTER_LABEL = "nvidia.com/gpu.deploy.dcgm-exporter"


def large_slice(host):
    start = next(int(place.partition("@")[2]) for place in host.simulator.layout(0) if place.startswith("3g"))
    return host.simulator.uuid(0, start)


def as_awx_gives_it(site, folder):
    given = json.loads(site.kubeconfig.read_text())
    (folder / "ca").write_bytes(base64.b64decode(given["clusters"][0]["cluster"]["certificate-authority-data"]))
    return {
        "K8S_AUTH_HOST": given["clusters"][0]["cluster"]["server"],
        "K8S_AUTH_API_KEY": given["users"][0]["user"]["token"],
        "K8S_AUTH_VERIFY_SSL": "True",
        "K8S_AUTH_SSL_CA_CERT": str(folder / "ca"),
    }


def test_a_waiting_pod_gets_a_new_slice_beside_one_that_runs_on(lab, cluster, site, tmp_path, request):
    cluster.reset()
    adopted = tmp_path / "adopted.yml"
    site.run("adopt", {"node2": {"gpu_kubernetes": ""}}, gpu_adopt_file=adopted)
    assert yaml.safe_load(adopted.read_text())["gpu_adopted"]["vars"]["gpu_kubernetes"] is True

    kept = cluster.start_pod("kept", {SMALL: 1}, "node1", job=True)
    container, (its_slice,) = cluster.container(kept), cluster.devices(kept)
    waiting = cluster.start_pod("waiting", {LARGE: 1}, wait=False)
    cluster.label("node1", {EXPORTER_LABEL: "false"})
    # As on a real host, nothing makes the device nodes that a pod needs for a new slice.
    lab["node1"].run(f"touch {ON_DEMAND}; mkdir /dev/kept; mv /dev/nvidia-caps/* /dev/kept")
    request.addfinalizer(lambda: lab["node1"].run(f"mv /dev/kept/* /dev/nvidia-caps; rm -r {ON_DEMAND} /dev/kept"))
    hosts = {"node1": {"mig_layout": WITH_3G}, "node2": {"mig_layout": SEVEN}}
    site.run("apply", hosts, environment=as_awx_gives_it(site, tmp_path))

    assert site.history("node1") == ONE_CHANGE
    site.assert_released("node1", OFFER_WITH_3G)
    site.assert_untouched("node2")
    assert cluster.labels("node1")[EXPORTER_LABEL] == "false"
    cluster.wait_until_running(waiting)
    assert cluster.devices(waiting) == [large_slice(lab["node1"])]
    assert cluster.container(kept) == container
    assert its_slice in lab["node1"].output("nvidia-smi -L")
    assert len(lab["node1"].simulator.jobs()) == 1


def test_rebalance_makes_the_slice_that_a_pod_waits_for_and_keeps_a_cordon_made_meanwhile(lab, cluster, site):
    """It comes before the tests whose changes fail, since a pass keeps away from such a host."""
    cluster.reset()
    hosts = {node: {"mig_layout": [{"gpus": [0], "on_demand": ["1g", "3g"]}]} for node in ("node1", "node2")}
    kept = cluster.start_pod("kept", {SMALL: 1}, "node2", job=True)
    container = cluster.container(kept)
    waiting = cluster.start_pod("waiting", {LARGE: 1}, "node2", wait=False)
    cluster.start_pod("hopeless", {LARGE: 1, "cpu": 1000}, wait=False)
    # The cluster has no Volcano, so this shows only that the account may ask for gangs and queues.
    cluster.patch("Pod", "waiting", {"metadata": {"annotations": {"scheduling.k8s.io/group-name": "a"}}}, "default")
    wait_until(lambda: cluster.pod("hopeless")["status"].get("conditions"), "the scheduler's verdict")
    run = site.start("rebalance", hosts, kubernetes_node_evict=True)
    wait_until(lambda: site.is_closed("node2") or run.returncode is not None, "the taint", 120)
    cluster.cordon("node2")
    assert site.is_closed("node2"), run.output
    assert run.wait().returncode == 0, run.output

    assert "For pod default/waiting" in run.output
    assert "Cannot serve pod default/hopeless" in run.output
    assert "May not list" not in run.output
    assert site.history("node2") == ONE_CHANGE
    site.assert_untouched("node1")
    assert (cluster.unschedulable("node2"), cluster.phase(waiting)) == (True, "Pending")
    cluster.cordon("node2", False)
    cluster.wait_until_running(waiting)
    assert cluster.devices(waiting) == [large_slice(lab["node2"])]
    assert cluster.container(kept) == container


def test_only_the_pods_in_the_way_are_evicted(lab, cluster, site):
    cluster.reset()
    pods = {node: site.fill(node) for node in ("node1", "node2")}
    hosts = {node: {"mig_layout": WITH_3G} for node in pods}
    cluster.cordon("node1")
    # Four pods have to go, and wherever the 3g is put, one of them has a budget.
    for name in pods["node2"][3:5]:
        cluster.add_budget(name)
    hosts["node2"]["kubernetes_node_timeout"] = 5
    run = site.run("apply", hosts, fails=True, kubernetes_node_evict=True)
    assert "1 changed, 0 unchanged, 1 deferred" in run.output
    assert "disruption budget" in run.output
    left = {f"1g.10gb@{start}" for start, name in enumerate(pods["node1"]) if cluster.phase(name) == "Running"}
    assert len(left) == 3
    assert left < set(lab["node1"].simulator.layout(0))
    site.assert_released("node1", OFFER_WITH_3G, cordoned=True)
    assert [cluster.phase(name) for name in pods["node2"]] == ["Running"] * 7
    assert lab["node2"].simulator.journal() == []
    site.assert_released("node2", OFFER_OF_SEVEN)


def test_the_run_after_a_kill_releases_the_node_whichever_release_held_it(lab, cluster, site):
    cluster.reset()
    cluster.start_pod("on-all", {SMALL: 7}, "node1")
    hosts = {node: {"mig_layout": WITH_3G} for node in ("node1", "node2")}
    run = site.start("apply", {"node1": hosts["node1"]}, mig_on_busy="wait")
    # Release 1.3 held a node by a cordon. This one has got another owner since.
    service = {"label": PLUGIN_LABEL, "strategy": "mixed", "offered_nothing": False, "withheld": []}
    record = json.dumps({"version": 1, "cordoned": True, "service": service, "reason": "changing the GPUs"})
    marks = {"annotations": {HOLD: record}, "labels": {HOLD: "true", PLUGIN_LABEL: "paused-by-slicewise"}}
    cluster.core.patch_node("node2", {"metadata": marks, "spec": {"unschedulable": True}}, field_manager="slicewise")
    cluster.add_mig_manager("node2")
    wait_until(lambda: "wait for busy slices" in run.output or run.returncode is not None, "the wait", 120)
    run.kill()
    assert site.history("node1")[-1] == "closed, paused"

    # The first is still busy, and this run neither waits nor evicts.
    output = site.run("apply", hosts, fails=True).output
    assert "node1 deferred" in output
    assert "nvidia.com/gpu.deploy.mig-manager=false" in output
    for node in hosts:
        site.assert_released(node, OFFER_OF_SEVEN)
        assert lab[node].simulator.journal() == []
    assert cluster.container("on-all")[1] == 0


def test_the_layout_goes_back_if_the_plugin_does_not_offer_it(lab, cluster, site):
    cluster.reset()
    cluster.break_plugin("node1", "3g.40gb")
    cluster.break_plugin("node2", "3g.40gb", exits=True)
    kept = cluster.start_pod("kept", {SMALL: 1}, "node1")
    container, before = cluster.container(kept), lab["node1"].simulator.layouts()
    hosts = {node: {"mig_layout": WITH_3G} for node in ("node1", "node2")}
    # On node2 an earlier run has made the change, and was killed as it waited for the plugin.
    killed = site.start("apply", {"node2": hosts["node2"]})
    wait_until(lambda: "Resume what was paused" in killed.output, "the wait for the plugin", 120)
    killed.kill()
    run = site.run("apply", hosts, fails=True, kubernetes_node_timeout=15)

    assert "which lacks 1 x 3g.40gb" in run.output
    assert run.output.count("(The host is back as it was.)") == 2
    for node in hosts:
        assert lab[node].simulator.layouts() == before
        site.assert_released(node, OFFER_OF_SEVEN)
    assert cluster.container(kept) == container


def test_a_reboot_needs_a_node_without_pods(lab, cluster, site):
    cluster.reset()
    nodes = ("node1", "node2")
    boots = {node: lab[node].boots() for node in nodes}
    for node in nodes:
        lab[node].simulator.configure_gpu(1, reset="required")
        cluster.start_pod(f"web-{node}", node=node)
    layout = [*SEVEN, {"gpus": [1], "instances": {"3g": 2}}]
    hosts = {"node1": {"kubernetes_node_evict": True}, "node2": {}}
    run = site.run("apply", hosts, fails=True, mig_layout=layout, mig_allow_reboot=True)

    assert lab["node1"].boots() == boots["node1"] + 1
    assert cluster.phase("web-node1") is None
    site.assert_released("node1", {SMALL: 7, LARGE: 2})
    cluster.start_pod("after", {LARGE: 1}, "node1")

    assert "node2 deferred: The change needs a reboot, and the node node2 still runs default/web-node2" in run.output
    assert lab["node2"].boots() == boots["node2"]
    assert lab["node2"].simulator.shape()[1] == (False, False, None)
    assert cluster.container("web-node2")[1] == 0
    site.assert_released("node2", OFFER_OF_SEVEN)

    # The plugin holds every GPU, so this mode changes without a reboot only because it is paused.
    site.run("teardown", {"node2": {}}, gpu_hosts="node2")
    site.assert_released("node2", {WHOLE: 2})
    assert cluster.container("web-node2")[1] == 0


def test_the_roles_with_the_chart_a_monitor_a_stale_plugin_and_an_outage(lab, cluster, site):
    cluster.reset("chart-with-selector", config_file=True)
    lab["node2"].simulator.seed(0, "3g@4", "1g@0", "1g@1", "1g@2")
    # A monitor of the site's own, which looks like a job until it is paused.
    spec = pod_spec("monitor", ["gpu-client", "monitor", "--instances"], [*DRIVER_PATHS, *DEVICE_PATHS])
    spec["nodeSelector"] = {SITE_LABEL: "true", "kubernetes.io/hostname": "node1"}
    cluster.apply(controller("DaemonSet", "monitor", "default", {"app": "monitor"}, spec))
    cluster.wait_until_running(wait_until(lambda: cluster.pods("monitor"), "the monitor")[0])
    run = site.start("role.yml", {node: {"mig_layout": WITH_3G, "gpu_kubernetes": None} for node in ("node1", "node2")})
    wait_until(lambda: site.is_closed("node1"), "the taint", 120)
    cluster.route.cut()
    time.sleep(3)
    cluster.route.restore()
    assert run.wait().returncode == 0, run.output
    for node in ("node1", "node2"):
        assert site.history(node) == ONE_CHANGE
        site.assert_released(node, OFFER_WITH_3G)
