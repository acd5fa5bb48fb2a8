"""A node whose driver comes in the GPU Operator's pod, from its adoption to a reboot."""

import yaml
from driver_container import DriverContainer
from lab.commands import wait_until
from operator_site import LARGE, OFFER_OF_SEVEN, OFFER_WITH_3G, SMALL, WITH_3G

MANAGER_LABEL = "nvidia.com/gpu.deploy.mig-manager"


def test_a_node_whose_driver_comes_in_a_pod(lab, cluster, site, request, tmp_path):
    request.addfinalizer(lambda: cluster.reset(None, renew=True))
    cluster.reset(None)
    host = lab["node2"]
    simulator, driver = host.simulator, DriverContainer(cluster, host)
    driver.let_start()
    cluster.wait_for_allocatable("node2", OFFER_OF_SEVEN)

    # The MIG manager's node is adopted as it is, and one label hands it over.
    cluster.add_mig_manager("node2")
    run = site.run("adopt", {"node2": {}}, fails=True, gpu_adopt_file=tmp_path / "adopted.yml")
    assert f"kubectl label node node2 {MANAGER_LABEL}=false" in run.output
    assert "1g.10gb" in str(yaml.safe_load((tmp_path / "adopted.yml").read_text())["gpu_adopted"]["vars"]["mig_layout"])
    site.assert_untouched("node2")
    cluster.label("node2", {MANAGER_LABEL: "false"})

    # A reshape under a running pod.
    kept = cluster.start_pod("kept", {SMALL: 1}, "node2", job=True)
    container = cluster.container(kept)
    wanted = {"mig_layout": WITH_3G, "gpu_settings": {"power_limit_w": 250}}
    site.run("apply", {"node2": wanted})
    site.assert_released("node2", OFFER_WITH_3G)
    assert (cluster.container(kept), len(simulator.jobs())) == (container, 1)
    layouts, settings = simulator.layouts(), simulator.settings()

    # A restart of the driver's pod. The driver is slow, so that the plugin reads the GPUs before the slices are back.
    cluster.delete("Pod", kept, "default")
    wait_until(lambda: cluster.phase(kept) is None, "the pod to end")
    driver.delete_pod()
    assert simulator.layouts() == [[], None]
    run = site.run("apply", {"node2": wanted}, fails=True)
    assert "1 deferred" in run.output
    assert "driver pod is not ready" in run.output
    assert all(state.startswith("open") for state in site.history("node2"))
    simulator.configure(write_delay_ms=700)
    driver.let_start()
    cluster.wait_for_allocatable("node2", OFFER_WITH_3G)
    wait_until(lambda: simulator.settings() == settings, "the settings")
    assert simulator.layouts() == layouts
    assert "was told to read the GPUs again" in host.output("journalctl -u slicewise-mig")
    simulator.configure(write_delay_ms=0)
    cluster.delete("Pod", cluster.start_pod("after-restart", {LARGE: 1}, "node2"), "default")

    # A reboot for a mode. The boot ends without the driver, and the run waits for it.
    simulator.configure_gpu(1, reset="required")
    boots, wanted["mig_layout"] = host.boots(), [*WITH_3G, {"gpus": [1], "instances": {"3g": 2}}]
    run = site.start("apply", {"node2": wanted}, mig_allow_reboot=True, kubernetes_node_evict=True)
    wait_until(lambda: "driver come back" in run.output or run.returncode is not None, "the reboot", 300)
    host.wait_until_booted()
    assert (host.boots(), host.output("systemctl --failed --no-legend")) == (boots + 1, ""), run.output
    assert simulator.layouts() == [[], []] and site.is_closed("node2")
    driver.let_start()
    assert run.wait().returncode == 0, run.output
    assert (simulator.layouts()[0], simulator.settings()) == (layouts[0], settings)
    site.assert_released("node2", {SMALL: 3, LARGE: 3})
    cluster.start_pod("after-reboot", {LARGE: 3}, "node2")
