"""Who holds up a switch."""

import pytest
from amdsim import mi300x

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
    process = host.root / "proc/950"
    (host.root / "run/docker").mkdir()
    (process / "root/dev/dri").mkdir(parents=True)
    (process / "root/dev/dri/renderD137").touch()
    (process / "cgroup").write_text(f"0::/system.slice/docker-{'ab' * 32}.scope\n")
    (process / "mountinfo").write_text("1 0 0:1 /sys /proc/sys ro - proc proc rw\n")

    assert host.call(compute="SPX")["holders"] == ["container abababababab"]
    devices = host.call(compute="SPX", gpus=0)["devices"]
    assert host.journal == [(0, "SPX", "ok")]
    assert [device["selector"] for device in devices if device["busy"]] == ["1:1"]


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
