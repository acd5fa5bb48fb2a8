"""Who holds up a switch."""

import pytest
from amdsim import mi300x
from gpusim.workloads import add_container, add_pod, add_slurm_job, slurm_gpus

EXPORTER = "amd-metrics-exporter.service"


@pytest.mark.parametrize("check", [False, True])
def test_a_process_on_any_gpu_refuses_the_host(amd, check):
    host = amd(mi300x(), mi300x())
    host.run_process(811, "train", uses=[(1, 0, 4096)], unit="slurmstepd.service")
    host.run_process(812, "monitor")

    result = host.call(gpus=[0], compute="CPX", check=check)

    assert (result["reason"], host.journal) == ("busy", [])
    assert "process 811 (train, slurmstepd.service), process 812 (monitor)" in result["msg"]


def test_a_job_with_only_a_render_node_open_holds_its_own_gpu(amd):
    host = amd(mi300x(), mi300x())
    host.run_process(900, "ffmpeg")
    (host.root / "proc/900/fd/5").symlink_to("/dev/dri/renderD136")
    with host.editing() as state:
        state["processes"].clear()

    assert host.call(compute="CPX")["holders"] == ["process 900 (ffmpeg)"]
    assert not host.call(compute="CPX", gpus=0)["failed"]
    assert host.journal == [(0, "CPX", "ok")]


def test_an_idle_container_holds_the_gpu_that_it_was_given(amd):
    host = amd(mi300x(compute="DPX"), mi300x(compute="DPX"))
    container = add_container(host.machine, ["/dev/dri/renderD137"])

    assert host.call(compute="SPX")["holders"] == [f"container {container[:12]} (user root)"]
    devices = host.call(compute="SPX", gpus=0)["devices"]
    assert host.journal == [(0, "SPX", "ok")]
    assert [device["selector"] for device in devices if device["busy"]] == ["1:1"]


def test_a_container_that_is_unconfined_and_not_privileged_holds_its_gpu(amd):
    host = amd(mi300x(), mi300x())
    add_container(host.machine, ["/dev/kfd", "/dev/dri/renderD128"], mounts=[])
    assert (host.call(compute="CPX")["reason"], host.journal) == ("busy", [])


def test_an_idle_pod_holds_the_gpu_at_its_address(amd):
    host = amd(mi300x(), mi300x())
    add_pod(host.machine, "notebook", "amd.com/gpu", ["0000:3d:00.0"])

    assert host.call(compute="CPX")["holders"] == ["pod ml/notebook"]
    assert not host.call(compute="CPX", gpus=0)["failed"]
    assert host.journal == [(0, "CPX", "ok")]


def test_a_slurm_jobs_number_tells_no_amd_gpu_beside_nvidia_gpus_that_slurm_detects(amd):
    host = amd(mi300x(), mi300x(), nvidia=["l40s"])
    (host.root / "etc/slurm").mkdir()
    (host.root / "etc/slurm/gres.conf").write_text("AutoDetect=nvml\nName=gpu File=/dev/dri/renderD[128,136]\n")
    add_slurm_job(host.machine, 12, slurm_gpus((1, "0")))

    assert "Slurm job 12" in host.call(compute="CPX", gpus=0)["msg"]
    assert host.journal == []


def test_an_excluded_gpu_without_a_driver_blocks_no_other(amd):
    host = amd(mi300x(), mi300x(driver=None))

    assert "gpu_exclude" in host.call(compute="CPX")["msg"]
    assert not host.call(compute="CPX", exclude="0000:3d:00.0")["failed"]
    assert host.journal == [(0, "CPX", "ok")]


def test_a_protected_gpu_is_busy(amd):
    host = amd(mi300x(), mi300x())
    protect = ["gpu-0A5D00000000C0D1"]

    plan = host.call("amd_plan", layout="CPX", protect=protect, persist=False)
    facts = host.call("gpu_facts", protect=protect)["ansible_facts"]

    assert (plan["status"], plan["waitable"]) == ("busy", False)
    assert (host.call(compute="CPX", protect=protect)["reason"], host.journal) == ("busy", [])
    assert [gpu["devices"][0]["busy"] for gpu in facts["gpus"]] == [False, True]


def test_the_exporter_counts_unless_the_caller_will_stop_it(amd):
    host = amd(mi300x())
    host.run_process(300, "server", unit=EXPORTER)

    assert host.call(compute="CPX", check=True)["reason"] == "busy"
    assert host.call(compute="CPX", check=True, services=["amd-metrics-exporter"])["changed"]

    not_stopped = host.call(compute="CPX", services=["amd-metrics-exporter"])
    assert (not_stopped["reason"], not_stopped["changed"], host.modes) == ("busy", False, ["SPX"])
    assert EXPORTER in not_stopped["msg"]
    assert "undone" not in not_stopped


def test_a_moment_of_busy_after_the_last_process_is_waited_out(amd):
    host = amd(mi300x())
    host.fail(0, "EBUSY")
    assert not host.call(compute="CPX")["failed"]
    assert host.journal == [(0, "CPX", "EBUSY"), (0, "CPX", "ok")]
