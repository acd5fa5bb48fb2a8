"""Work that was given a device and has not opened it, as the kernel and the kubelet show it.

The shapes are those of runc, crun, slurmstepd and the kubelet. The system tests meet the real ones, the kubelet apart.
"""

from __future__ import annotations

import hashlib
import json
import shutil
import uuid
from typing import Callable, Iterable, Mapping

from gpusim import files
from gpusim.host import Host

DOCKER = "/system.slice/docker-{id}.scope"
CTR = "/default/trainer"
ROOTLESS = "/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-{id}.scope/container"
DRIVER = "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.580.65.06"
KUBELET = "var/lib/kubelet"
CHECKPOINT = "device-plugins/kubelet_internal_checkpoint"


def nodes_of(host: Host, gpu: int, start: int | None = None, ci: int = 0) -> list[str]:
    """What a container needs for a GPU, or for a compute instance of its GPU instance at start."""
    described = host.gpus()[gpu]
    nodes = ["/dev/nvidiactl", f"/dev/nvidia{described['minor']}"]
    if start is None:
        return nodes
    minors = host.root / "proc/driver/nvidia-caps/mig-minors"
    if not minors.exists():
        minors.parent.mkdir(parents=True, exist_ok=True)
        minors.write_text(host.mig_minors())
    instance = next(instance for instance in described["instances"] if instance["start"] == start)
    first = files.gi_minor(described["minor"], instance["id"])
    return [*nodes, files.capability_node(first), files.capability_node(first + 1 + ci)]


def add_container(
    host: Host,
    nodes: Iterable[str],
    cgroup: str = DOCKER,
    mounts: Iterable[str] = ("/proc/sys",),
    pid: int = 500,
    program: str = "sleep",
    beside: int | None = None,
    parent: int = 1,
) -> str:
    """Start a container, or a further process in that of the pid `beside`. Returns the id in its cgroup's name."""
    first = beside or pid
    container_id = hashlib.sha256(str(first).encode()).hexdigest()
    process = host.root / f"proc/{pid}"
    for node in ["/dev/null", *nodes]:
        (process / f"root{node}").parent.mkdir(parents=True, exist_ok=True)
        (process / f"root{node}").touch()
    (process / "mountinfo").write_text("".join(f"7 6 0:5 / {mount} rw - tmpfs tmpfs rw\n" for mount in ("/", *mounts)))
    files.add_process(
        host.root, pid, program, None, [], cgroup=cgroup.format(id=container_id), namespace=first, parent=parent
    )
    return container_id


def add_slurm_job(
    host: Host, job: int, variables: Mapping[str, str] | None, step: str = "batch", pid: int = 700
) -> None:
    """Start a step's slurmstepd at pid, and its task at the next. Without variables it has no task."""
    files.add_process(host.root, pid, "slurmstepd", "slurmstepd.scope", [], title=f"slurmstepd: [{job}.{step}]")
    if variables is not None:
        given = {"SLURM_JOB_ID": str(job), "SLURMD_NODENAME": "node1", **variables}
        files.add_process(host.root, pid + 1, "slurm_script", "slurmstepd.scope", [], parent=pid, environment=given)


def slurm_gpus(*positions_and_names: tuple[int, str]) -> dict[str, str]:
    """A batch step's variables for these GPUs: each has Slurm's number, and a number or UUID for CUDA."""
    return {
        "SLURM_JOB_GPUS": ",".join(str(position) for position, _name in positions_and_names),
        "CUDA_VISIBLE_DEVICES": ",".join(name for _position, name in positions_and_names),
        "SLURM_GPUS_ON_NODE": str(len(positions_and_names)),
    }


def add_pod(host: Host, name: str, resource: str, ids: list[str], folder: str = KUBELET) -> str:
    """Have the kubelet allocate devices to the pod `name` of the namespace `ml`. Returns its UID."""
    uid = str(uuid.uuid5(uuid.NAMESPACE_OID, name))
    (host.root / folder / f"pods/{uid}/volumes/kubernetes.io~projected/kube-api-access").mkdir(parents=True)
    (host.root / folder / f"pods/{uid}/containers/main").mkdir(parents=True)
    (host.root / folder / f"pods/{uid}/containers/main/1a2b3c4d").touch()
    (host.root / f"var/log/pods/ml_{name}_{uid}").mkdir(parents=True)
    path = host.root / folder / CHECKPOINT
    path.parent.mkdir(exist_ok=True)
    entries = json.loads(path.read_text())["Data"]["PodDeviceEntries"] if path.exists() else []
    entry = {"PodUID": uid, "ContainerName": "main", "ResourceName": resource, "DeviceIDs": {"-1": ids}}
    data = {"PodDeviceEntries": [*entries, {**entry, "AllocResp": ""}], "RegisteredDevices": {resource: ids}}
    path.with_suffix(".new").write_text(json.dumps({"Data": data, "Checksum": 1}))
    path.with_suffix(".new").replace(path)
    return uid


def end_pod(host: Host, uid: str, folder: str = KUBELET) -> None:
    """The kubelet takes a finished pod's volumes away, and leaves its folder and its entry in the checkpoint."""
    shutil.rmtree(host.root / folder / f"pods/{uid}/volumes/kubernetes.io~projected/kube-api-access")


KINDS = ("process", "container", "slurm_job", "pod")


def occupy(host: Host, kind: str, gpu: int, start: int | None = None, pid: int = 600) -> Callable[[], None]:
    """Give a device to work of one of KINDS that is called `trainer`. Returns the call that ends the work."""
    device = host.uuid(gpu, start)
    if kind == "process":
        host.start_job(gpu, start, name="trainer", pid=pid)
    elif kind == "container":
        add_container(host, nodes_of(host, gpu, start), CTR, pid=pid)
    elif kind == "slurm_job":
        add_slurm_job(host, pid, {**slurm_gpus((0, device)), "SLURM_JOB_NAME": "trainer"}, pid=pid)
    else:
        uid = add_pod(host, f"trainer-{pid}", "nvidia.com/gpu", [device])
        return lambda: end_pod(host, uid)

    def end() -> None:
        host.end_job(pid)
        for process in (pid, pid + 1):
            files.remove_process(host.root, process)

    return end
