"""Claims of running containers, on a /proc tree in the shape that runc and crun leave."""

import hashlib
import shutil

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.containers import claims
from ansible_collections.slicewise.gpu.plugins.module_utils._core.errors import DriverError
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.claims import container_claims
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.driver import read_gpus
from gpusim import files

DOCKER = "/system.slice/docker-{id}.scope"
ROOTLESS = "/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-{id}.scope/container"
DRIVER = "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.580.65.06"
WHOLE_GPU = ["/dev/nvidiactl", "/dev/nvidia1"]


@pytest.fixture
def host(make_host, enter_host):
    host = enter_host(make_host("a100-80gb", "a100-80gb"))
    host.seed(0, "3g@0", "3g@4:2c,1c")
    for folder in ("run/docker", "dev", "proc/driver/nvidia-caps"):
        (host.root / folder).mkdir(parents=True)
    (host.root / "proc/driver/nvidia-caps/mig-minors").write_text(host.mig_minors())
    return host


def slice_nodes(host, start, compute=0):
    instance = next(instance for instance in host.gpus()[0]["instances"] if instance["start"] == start)
    first = files.gi_minor(0, instance["id"])
    return ["/dev/nvidia0", files.capability_node(first), files.capability_node(first + 1 + compute)]


def add_container(host, nodes, cgroup=DOCKER, mounts=("/proc/sys",), pid=500, program="sleep", key=None):
    container_id = hashlib.sha256(str(key or pid).encode()).hexdigest()
    process = host.root / f"proc/{pid}"
    for node in ["/dev/null", *nodes]:
        (process / f"root{node}").parent.mkdir(parents=True, exist_ok=True)
        (process / f"root{node}").touch()
    (process / "comm").write_text(f"{program}\n")
    (process / "cgroup").write_text(f"1:name=systemd:/\n0::{cgroup.format(id=container_id)}\n")
    (process / "mountinfo").write_text("".join(f"7 6 0:5 / {mount} rw - tmpfs tmpfs rw\n" for mount in ("/", *mounts)))
    return container_id


def run_dockerd(host, script):
    files.add_process(host.root, 90, "dockerd", "docker.service", [])
    (host.root / "run/docker.pid").write_text("90")
    files.write_script(host.bin / "docker", f"#!/bin/sh\n{script}\n")


def claimed(units=()):
    return container_claims(read_gpus(), units)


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
def test_a_container_claims_exactly_its_compute_instance(host, cgroup):
    container_id = add_container(host, slice_nodes(host, 4, compute=1), cgroup)
    assert claimed() == {host.uuid(0, 4, ci=1): [f"container {container_id[:12]}"]}


def test_a_whole_gpu_is_claimed_by_its_minor_number(host):
    host.configure_gpu(1, minor=5)
    add_container(host, ["/dev/nvidia5"])
    assert list(claimed()) == [host.uuid(1)]


def test_the_node_of_a_partitioned_gpu_gives_no_slice(host):
    add_container(host, ["/dev/nvidia0"])
    assert claimed() == {}


@pytest.mark.parametrize("cgroup", ["/machine.slice/libpod-conmon-{id}.scope", "/kubepods/burstable/pod1/{id}"])
def test_monitors_and_pods_claim_nothing(host, cgroup):
    add_container(host, WHOLE_GPU, cgroup)
    assert claimed() == {}


def test_a_privileged_container_counts_only_with_the_driver(host):
    add_container(host, WHOLE_GPU, mounts=[])
    assert claimed() == {}
    add_container(host, WHOLE_GPU, mounts=[DRIVER], pid=501)
    assert list(claimed()) == [host.uuid(1)]


def test_a_mount_of_the_hosts_dev_is_no_claim(host):
    add_container(host, WHOLE_GPU)
    (host.root / "dev").rmdir()
    (host.root / "dev").symlink_to(host.root / "proc/500/root/dev")
    assert claimed() == {}


def test_a_rootless_container_whose_files_are_closed_to_root_is_known_by_its_mounts(host):
    add_container(host, [], ROOTLESS, mounts=["/proc/sys", *slice_nodes(host, 0)])
    shutil.rmtree(host.root / "proc/500/root")
    assert list(claimed()) == [host.uuid(0, 0)]


def test_a_process_that_has_just_ended_does_not_hide_its_container(host):
    add_container(host, [], pid=500, key="same")
    (host.root / "proc/500/mountinfo").unlink()
    add_container(host, WHOLE_GPU, pid=501, key="same")
    assert list(claimed()) == [host.uuid(1)]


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
def test_exporters_and_stopped_services_do_not_count(host, name, image, units, counts):
    container_id = add_container(host, WHOLE_GPU)
    run_dockerd(host, f"echo {container_id} /{name} {image}")
    assert claimed(units) == ({host.uuid(1): [f"container {name} ({container_id[:12]})"]} if counts else {})


def test_an_engine_that_fails_hides_no_claim(host):
    add_container(host, WHOLE_GPU)
    run_dockerd(host, "exit 1")
    assert list(claimed()) == [host.uuid(1)]


def test_a_stopped_dockerd_is_not_woken(host):
    add_container(host, WHOLE_GPU)
    run_dockerd(host, f": >{host.root}/asked")
    files.remove_process(host.root, 90)
    assert list(claimed()) == [host.uuid(1)]
    assert not (host.root / "asked").exists()


def test_slices_that_cannot_be_matched_are_an_error(host):
    add_container(host, slice_nodes(host, 0))
    (host.root / "proc/driver/nvidia-caps/mig-minors").unlink()
    with pytest.raises(DriverError, match="mig-minors"):
        claimed()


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
    assert bool(claims.legacy_gpu_containers()) is at_risk
