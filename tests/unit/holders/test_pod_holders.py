"""What pods hold, as told by the kubelet's files."""

import os
import shutil

import pytest
from gpusim import files
from gpusim.workloads import CHECKPOINT, KUBELET, add_container, add_pod, end_pod, nodes_of

MIG = "nvidia.com/mig-3g.40gb"


@pytest.mark.parametrize("share", ["", "::3"])
@pytest.mark.parametrize("folder", [KUBELET, "var/snap/microk8s/common/var/lib/kubelet", "var/lib/k0s/kubelet"])
def test_a_pod_holds_what_it_was_allocated(host, held, folder, share):
    add_pod(host, "notebook", MIG, [host.uuid(0, 0) + share], folder)
    assert held() == {host.uuid(0, 0): ["pod ml/notebook"]}


def test_a_kubelet_with_a_folder_of_its_own_is_found(host, held):
    files.add_process(host.root, 80, "kubelet", "kubelet.service", [], title="kubelet\0--root-dir\0/data/kubelet")
    add_pod(host, "notebook", "nvidia.com/gpu", [host.uuid(1)], "data/kubelet")
    assert list(held()) == [host.uuid(1)]


def test_a_finished_pod_holds_nothing_unless_its_sandbox_runs(host, held):
    uid = add_pod(host, "batch", MIG, [host.uuid(0, 0)])
    end_pod(host, uid)
    assert held() == {}
    add_container(host, [], f"/kubepods.slice/kubepods-pod{uid.replace('-', '_')}.slice/cri-containerd-{{id}}.scope")
    assert list(held()) == [host.uuid(0, 0)]


def test_a_pod_that_got_its_device_past_the_checkpoint_is_seen_by_its_container(host, held):
    uid = add_pod(host, "claimed", "example.com/nic", ["eth7"])
    add_container(host, nodes_of(host, 0, 0), f"/kubepods/burstable/pod{uid}/{{id}}")
    assert held() == {host.uuid(0, 0): ["pod ml/claimed"]}


def test_an_id_that_cannot_be_told_holds_every_device(host, held):
    add_pod(host, "notebook", "nvidia.com/gpu", ["nvidia0/gi1"])
    assert len(held()) == 4


@pytest.mark.parametrize("text", ["", "{", '{"Data": {}}', '{"Data": {"PodDeviceEntries": [{}]}}'])
def test_a_checkpoint_that_cannot_be_read_is_never_idle(host, held, text):
    add_pod(host, "notebook", MIG, [host.uuid(0, 0)])
    (host.root / KUBELET / CHECKPOINT).write_text(text)
    assert "cannot be read" in held()[host.uuid(1)][0]


def test_the_pods_of_an_earlier_boot_hold_nothing(host, held):
    add_pod(host, "notebook", "nvidia.com/gpu", [host.uuid(1)])
    os.utime(host.root / KUBELET / CHECKPOINT, (1000, 1000))
    assert held() == {}


def test_a_pod_that_never_started_holds_its_slice_only_while_it_is_new(host, held):
    uid = add_pod(host, "evicted", MIG, [host.uuid(0, 0)])
    end_pod(host, uid)
    shutil.rmtree(host.root / KUBELET / "pods" / uid / "containers")
    assert list(held()) == [host.uuid(0, 0)]
    os.utime(host.root / KUBELET / "pods" / uid, (1000, 1000))
    assert held() == {}


@pytest.mark.parametrize(
    ("name", "mounts"), [("plugin", ["/var/lib/kubelet/device-plugins"]), ("gpu-feature-discovery", [])]
)
def test_the_sidecar_of_a_device_plugin_holds_nothing(host, held, name, mounts):
    cgroup = f"/kubepods/pod{add_pod(host, name, 'example.com/nic', ['eth7'])}/{{id}}"
    add_container(host, nodes_of(host, 1), cgroup, mounts=mounts, pid=500)
    add_container(host, nodes_of(host, 1), cgroup, pid=510, program="config-manager")
    assert held() == {}
