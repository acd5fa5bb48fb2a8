"""What running containers hold."""

import shutil

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.containers import legacy_gpu_containers
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError
from gpusim import files
from gpusim.workloads import CTR, DOCKER, DRIVER, ROOTLESS, add_container, add_slurm_job, nodes_of

WHOLE_GPU = ["/dev/nvidiactl", "/dev/nvidia1"]


def run_dockerd(host, script):
    files.add_process(host.root, 90, "dockerd", "docker.service", [])
    (host.root / "run/docker.pid").write_text("90")
    files.write_script(host.bin / "docker", f"#!/bin/sh\n{script}\n")


@pytest.mark.parametrize(
    "cgroup",
    [
        DOCKER,
        "/docker/{id}",
        "/jobs.slice/docker-{id}.scope/init.scope",
        "/machine.slice/libpod-{id}.scope/container",
        "/system.slice/web.service/libpod-payload-{id}",
        ROOTLESS,
    ],
)
def test_a_container_claims_exactly_its_compute_instance(host, held, cgroup):
    container_id = add_container(host, nodes_of(host, 0, 4, ci=1), cgroup)
    ((device, (holder,)),) = held().items()
    assert device == host.uuid(0, 4, ci=1)
    assert holder.startswith(f"container {container_id[:12]} (user ")


@pytest.mark.parametrize("cgroup", [CTR, "/lxc.payload.trainer", "/user.slice/trainer"])
def test_a_container_is_not_known_by_its_cgroups_name(host, held, cgroup):
    add_container(host, nodes_of(host, 0, 0), cgroup)
    ((device, (holder,)),) = held().items()
    assert device == host.uuid(0, 0)
    assert "trainer" in holder


def test_a_whole_gpu_is_claimed_by_its_minor_number(host, held):
    host.configure_gpu(1, minor=5)
    add_container(host, ["/dev/nvidia5"])
    assert list(held()) == [host.uuid(1)]


def test_the_node_of_a_partitioned_gpu_gives_no_slice(host, held):
    add_container(host, ["/dev/nvidia0"])
    assert held() == {}


@pytest.mark.parametrize(
    "shape",
    [
        {"program": "dcgm-exporter"},
        {"program": "nvidia-device-plugin"},
        {"mounts": ["/proc/sys", "/var/lib/kubelet/device-plugins"]},
        {"mounts": ["/proc/sys", "/var/lib/kubelet/pod-resources"]},
    ],
    ids=str,
)
def test_monitors_and_device_plugins_hold_nothing(host, held, shape):
    add_container(host, WHOLE_GPU, CTR, **shape)
    assert held() == {}


def test_a_container_that_sees_all_inside_a_slurm_job_holds_only_what_the_job_does(host, held):
    add_slurm_job(host, 12, {}, pid=700)
    add_container(host, WHOLE_GPU, CTR, mounts=[DRIVER], pid=702, parent=701)
    assert held() == {}


def test_a_privileged_container_counts_only_with_the_driver(host, held):
    add_container(host, WHOLE_GPU, mounts=[])
    assert held() == {}
    add_container(host, WHOLE_GPU, mounts=[DRIVER], pid=501)
    assert list(held()) == [host.uuid(1)]


def test_a_mount_of_the_hosts_dev_is_no_claim(host, held):
    add_container(host, WHOLE_GPU)
    (host.root / "dev").rmdir()
    (host.root / "dev").symlink_to(host.root / "proc/500/root/dev")
    assert held() == {}


def test_a_rootless_container_whose_files_are_closed_to_root_is_known_by_its_mounts(host, held):
    add_container(host, [], ROOTLESS, mounts=["/proc/sys", *nodes_of(host, 0, 0)])
    shutil.rmtree(host.root / "proc/500/root")
    assert list(held()) == [host.uuid(0, 0)]


def test_a_process_that_has_just_ended_does_not_hide_its_container(host, held):
    add_container(host, [], pid=500)
    (host.root / "proc/500/mountinfo").unlink()
    add_container(host, WHOLE_GPU, pid=501, beside=500)
    assert list(held()) == [host.uuid(1)]


@pytest.mark.parametrize(
    ("name", "image", "units", "counts"),
    [
        ("web", "nginx", [], True),
        ("dcgm-exporter", "sha256:1", [], False),
        ("metrics", "nvcr.io/nvidia/k8s/dcgm-exporter:4", [], False),
        ("agent", "agent", ["agent.service"], False),
        ("agent.service", "agent", ["agent.service"], False),
        ("agent2", "agent", ["agent.service"], True),
    ],
)
def test_exporters_and_stopped_services_do_not_count(host, held, name, image, units, counts):
    container_id = add_container(host, WHOLE_GPU)
    run_dockerd(host, f"echo {container_id} /{name} {image}")
    assert held(units) == ({host.uuid(1): [f"container {name} ({container_id[:12]}, user root)"]} if counts else {})


def test_an_engine_that_fails_hides_no_claim(host, held):
    add_container(host, WHOLE_GPU)
    run_dockerd(host, "exit 1")
    assert list(held()) == [host.uuid(1)]


def test_a_stopped_dockerd_is_not_woken(host, held):
    add_container(host, WHOLE_GPU)
    run_dockerd(host, f": >{host.root}/asked")
    files.remove_process(host.root, 90)
    assert list(held()) == [host.uuid(1)]
    assert not (host.root / "asked").exists()


def test_slices_that_cannot_be_matched_are_an_error(host, held):
    add_container(host, nodes_of(host, 0, 0))
    (host.root / "proc/driver/nvidia-caps/mig-minors").unlink()
    with pytest.raises(DriverError, match="mig-minors"):
        held()


@pytest.mark.parametrize(
    ("cgroup", "mounts", "at_risk"),
    [
        (DOCKER, ["/proc/sys", DRIVER, "/dev/nvidia1"], True),
        (DOCKER, ["/proc/sys", DRIVER], False),  # CDI
        (DOCKER, [DRIVER, "/dev/nvidia1"], False),  # privileged
        ("/docker/{id}", ["/proc/sys", DRIVER, "/dev/nvidia1"], False),
        (ROOTLESS, ["/proc/sys", DRIVER, "/dev/nvidia1"], False),
    ],
)
def test_only_hooked_containers_under_systemd_fear_a_reload(host, cgroup, mounts, at_risk):
    add_container(host, WHOLE_GPU, cgroup, mounts)
    assert bool(legacy_gpu_containers()) is at_risk
