"""Changes on a real cluster. Most runs give each of the two workers a case of its own."""

import base64
import json
import time

import yaml
from cluster_objects import DEVICE_PATHS, DRIVER_PATHS, SITE_LABEL, controller, pod_spec
from lab.commands import wait_until
from operator_site import LARGE, OFFER_OF_SEVEN, OFFER_WITH_3G, PLUGIN_LABEL, SEVEN, SMALL, WHOLE, WITH_3G

ONE_CHANGE = ["open", "cordoned", "cordoned, paused", "cordoned", "open"]
EXPORTER_LABEL = "nvidia.com/gpu.deploy.dcgm-exporter"


def large_slice(host):
    start = next(int(place.partition("@")[2]) for place in host.simulator.layout(0) if place.startswith("3g"))
    return host.simulator.uuid(0, start)


def test_a_waiting_pod_gets_a_new_slice_beside_one_that_runs_on(lab, cluster, site, tmp_path):
    cluster.reset()
    adopted = tmp_path / "adopted.yml"
    site.run("adopt", {"node2": {"gpu_kubernetes": ""}}, gpu_adopt_file=adopted)
    assert yaml.safe_load(adopted.read_text())["gpu_adopted"]["vars"]["gpu_kubernetes"] is True

    kept = cluster.start_pod("kept", {SMALL: 1}, "node1", job=True)
    container, (its_slice,) = cluster.container(kept), cluster.devices(kept)
    waiting = cluster.start_pod("waiting", {LARGE: 1}, wait=False)
    hosts = {"node1": {"mig_layout": WITH_3G}, "node2": {"mig_layout": SEVEN}}
    site.run("apply", hosts)

    assert site.history("node1") == ONE_CHANGE
    site.assert_released("node1", OFFER_WITH_3G)
    site.assert_untouched("node2")
    cluster.wait_until_running(waiting)
    assert cluster.devices(waiting) == [large_slice(lab["node1"])]
    assert cluster.container(kept) == container
    assert its_slice in lab["node1"].output("nvidia-smi -L")
    assert len(lab["node1"].simulator.jobs()) == 1

    # As AWX gives a credential.
    given = json.loads(site.kubeconfig.read_text())
    (tmp_path / "ca").write_bytes(base64.b64decode(given["clusters"][0]["cluster"]["certificate-authority-data"]))
    credential = {
        "K8S_AUTH_HOST": given["clusters"][0]["cluster"]["server"],
        "K8S_AUTH_API_KEY": given["users"][0]["user"]["token"],
        "K8S_AUTH_VERIFY_SSL": "True",
        "K8S_AUTH_SSL_CA_CERT": str(tmp_path / "ca"),
    }
    assert "0 changed, 2 unchanged" in site.run("apply", hosts, environment=credential).output
    assert site.history("node1") == ["open"]


def test_only_the_pods_in_the_way_are_evicted_and_only_if_allowed(lab, cluster, site):
    cluster.reset()
    pods = {node: site.fill(node) for node in ("node1", "node2")}
    hosts = {node: {"mig_layout": WITH_3G} for node in pods}
    run = site.run("apply", hosts, fails=True)
    assert "0 changed, 0 unchanged, 2 deferred" in run.output
    site.assert_untouched("node1", "node2")

    # Four pods have to go, and wherever the 3g is put, one of them has a budget.
    for name in pods["node2"][3:5]:
        cluster.add_budget(name)
    hosts["node2"]["kubernetes_node_timeout"] = 10
    run = site.run("apply", hosts, fails=True, kubernetes_node_evict=True)
    assert "1 changed, 0 unchanged, 1 deferred" in run.output
    assert "disruption budget" in run.output
    left = {f"1g.10gb@{start}" for start, name in enumerate(pods["node1"]) if cluster.phase(name) == "Running"}
    assert len(left) == 3
    assert left < set(lab["node1"].simulator.layout(0))
    site.assert_released("node1", OFFER_WITH_3G)
    assert [cluster.phase(name) for name in pods["node2"]] == ["Running"] * 7
    assert lab["node2"].simulator.journal() == []
    site.assert_released("node2", OFFER_OF_SEVEN)


def test_the_cordons_and_pauses_of_others_are_kept(lab, cluster, site, request):
    request.addfinalizer(lambda: cluster.reset(None, renew=True))
    cluster.reset()
    lab["node1"].run("touch /etc/lab-capability-nodes-on-demand; rm /dev/nvidia-caps/*")
    cluster.cordon("node1")
    cluster.label("node1", {EXPORTER_LABEL: "false"})
    cluster.label("node2", {PLUGIN_LABEL: "paused-for-driver-upgrade"})
    cluster.wait_for_allocatable("node2", {})
    site.run("apply", {node: {"mig_layout": WITH_3G} for node in ("node1", "node2")})

    assert len(lab["node1"].output("ls /dev/nvidia-caps").split()) >= 8, "pods need the slices' nodes"
    assert cluster.unschedulable("node1")
    assert cluster.labels("node1")[EXPORTER_LABEL] == "false"
    cluster.cordon("node1", False)
    site.assert_released("node1", OFFER_WITH_3G)
    assert cluster.labels("node2")[PLUGIN_LABEL] == "paused-for-driver-upgrade"
    assert len(lab["node2"].simulator.layout(0)) == 4
    site.assert_released("node2", {})


def test_the_run_after_a_kill_releases_the_node_and_the_cap_counts_it(lab, cluster, site):
    cluster.reset()
    cluster.start_pod("on-all", {SMALL: 7}, "node1")
    busy = {"node1": {"mig_layout": WITH_3G}}
    run = site.start("apply", busy, mig_on_busy="wait")
    wait_until(lambda: "wait for busy slices" in run.output or run.returncode is not None, "the wait", 120)
    run.kill()
    assert site.history("node1")[-1] == "cordoned, paused"

    run = site.run("apply", {"node2": {"mig_layout": WITH_3G}}, fails=True, gpu_max_unavailable=1)
    assert "gpu_max_unavailable is 1, and we hold node1" in run.output
    site.assert_untouched("node2")

    # It is still busy, and this run does not wait.
    assert "node1 deferred" in site.run("apply", busy, fails=True).output
    site.assert_released("node1", OFFER_OF_SEVEN)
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
    wait_until(lambda: cluster.unschedulable("node1"), "the cordon", 120)
    cluster.route.cut()
    time.sleep(5)
    cluster.route.restore()
    assert run.wait().returncode == 0, run.output
    for node in ("node1", "node2"):
        assert site.history(node) == ONE_CHANGE
        site.assert_released(node, OFFER_WITH_3G)


def test_rebalance_makes_the_slice_that_a_pod_waits_for(lab, cluster, site):
    cluster.reset()
    hosts = {node: {"mig_layout": [{"gpus": [0], "on_demand": ["1g", "3g"]}]} for node in ("node1", "node2")}
    kept = cluster.start_pod("kept", {SMALL: 1}, "node2", job=True)
    container = cluster.container(kept)
    waiting = cluster.start_pod("waiting", {LARGE: 1}, "node2", wait=False)
    cluster.start_pod("hopeless", {LARGE: 1, "cpu": 1000}, wait=False)
    wait_until(lambda: cluster.pod("hopeless")["status"].get("conditions"), "the scheduler's verdict")
    run = site.run("rebalance", hosts, kubernetes_node_evict=True)

    assert "For pod default/waiting" in run.output
    assert "Cannot serve pod default/hopeless" in run.output
    assert site.history("node2") == ONE_CHANGE
    site.assert_untouched("node1")
    cluster.wait_until_running(waiting)
    assert cluster.devices(waiting) == [large_slice(lab["node2"])]
    assert cluster.container(kept) == container

    lab["node2"].simulator.clear_journal()
    site.run("rebalance", hosts)
    site.assert_untouched("node1", "node2")
