"""Missing devices, refusals by the driver, and killed runs."""

import errno
import subprocess

import pytest
from amdsim import AmdHost, mi300x


def test_63_devices_fail_name_the_short_gpu_and_are_undone(amd):
    host = amd(*[mi300x()] * 8, drm_minors=63)

    result = host.call(compute="CPX")

    assert (result["reason"], result["changed"]) == ("driver", False)
    assert "AMD GPU 7 (0000:dd:00.0) is in CPX but shows 7 of 8 devices" in result["msg"]
    assert (host.modes, host.state["kfd_order"]) == (["SPX"] * 8, list(range(8)))


@pytest.mark.parametrize(("mode", "in_doubt"), [("CPX", True), ("QPX", False)])
def test_a_plan_that_lacks_a_render_node_says_so_beforehand(amd, mode, in_doubt):
    host = amd(mi300x(), mi300x(), drm_minors=15)

    result = host.call(compute=mode, check=True)

    assert (result["changed"], result["provisional"]) == (True, in_doubt)
    doubt = "AMD GPU 1 (0000:3d:00.0) may show only 7 of 8 devices in CPX"
    assert any(doubt in warning for warning in result.get("warnings", ())) == in_doubt


def test_a_host_found_with_63_devices_is_not_converged_and_can_leave_cpx(amd):
    host = amd(*[mi300x(compute="CPX")] * 8, drm_minors=63)

    assert "AMD GPU 7 (0000:dd:00.0) is in CPX but shows 7 of 8" in host.call(compute="CPX", check=True)["msg"]
    assert host.call("amd_plan", layout="CPX", persist=False)["status"] == "broken"
    assert host.journal == []

    assert not host.call(layout=[{"compute": "CPX"}, {"gpus": 7, "compute": "QPX"}])["failed"]
    assert host.device_counts == [8] * 7 + [4]


@pytest.mark.parametrize(("fault", "gpu"), [("EIO", 0), ("EIO", 2), ("EINVAL", 1), ("EPERM", 2), ("ignored", 2)])
def test_a_failed_switch_is_undone(amd, fault, gpu):
    host = amd(mi300x(), mi300x(compute="DPX"), mi300x(compute="QPX"))
    host.fail(gpu, fault)

    result = host.call(compute="CPX")

    assert (result["failed"], result["changed"], result["undone"], result["actions"]) == (True, False, True, [])
    assert f"AMD GPU {gpu} " in result["msg"]
    assert (host.modes, host.device_counts) == (["SPX", "DPX", "QPX"], [1, 2, 4])


@pytest.mark.parametrize(("fault", "left"), [("EPERM", "CPX with 8 devices"), ("EIO", "SPX with 0 devices")])
def test_a_failed_undo_says_what_is_left(amd, fault, left):
    host = amd(mi300x(), mi300x(), mi300x())
    host.fail(2, "EINVAL")
    host.fail(0, fault, mode="SPX")

    result = host.call(compute="CPX")

    assert (result["reason"], result["changed"], result["undone"]) == ("driver", True, False)
    assert host.modes == [left[:3], "SPX", "SPX"]
    assert [(action["gpu"], action["after"]) for action in result["actions"]] == [(0, left[:3])]
    assert f"AMD GPU 0 (0000:1b:00.0) is left in {left}" in result["msg"]


def test_the_run_after_a_kill_converges(amd):
    host = amd(mi300x(), mi300x(), mi300x())
    host.fail(1, "kill")
    assert "killed when asked to switch AMD GPU 1" in host.call(compute="QPX")["msg"]
    assert host.modes == ["QPX", "SPX", "SPX"]

    assert [action["gpu"] for action in host.call(compute="QPX")["actions"]] == [1, 2]
    assert host.device_counts == [4, 4, 4]


@pytest.mark.parametrize(("broken", "complaint"), [({"in_reset": True}, "reset"), ({"driver": None}, "No driver")])
def test_a_gpu_that_does_not_answer_stops_the_host(amd, broken, complaint):
    host = amd(mi300x(), mi300x(**broken))
    result = host.call(compute="CPX")
    assert (result["reason"], host.journal) == ("driver", [])
    assert complaint in result["msg"]


def test_the_shim_gives_real_errnos(amd):
    host = amd(mi300x(), mi300x(in_reset=True))
    first, second = (host.root / "sys/bus/pci/devices" / gpu["address"] for gpu in host.state["gpus"])
    AmdHost.inside(host.machine, host.state["gpus"])
    for statement, expected in [
        (f"os.write(os.open('{first}/current_compute_partition', os.O_WRONLY), b'TPX')", errno.EINVAL),
        (f"open('{second}/gpu_busy_percent').read()", errno.EPERM),
    ]:
        answer = subprocess.run(
            [host.machine.python, "-c", f"import os; {statement}"], capture_output=True, text=True, check=False
        )
        assert f"[Errno {expected}]" in answer.stderr


def test_in_a_rollback_one_gpu_strands_no_other(amd):
    host = amd(mi300x(), mi300x())
    host.fail(1, "EINVAL")
    result = host.call(compute="CPX", run={"origin": {"playbook": "rollback"}})
    assert (host.modes, result["skipped_gpus"]) == (["CPX", "SPX"], [1])
    assert host.call("gpu_history", undo="last")["way_back"]["amd"][0]["compute"] == "SPX"


def test_the_modes_come_back_after_a_reboot_of_ours(amd):
    host = amd(mi300x(), mi300x(), nvidia=["a30"])
    host.call(compute="DPX", gpus=[1])
    host.call("gpu_restore", state="stored")
    host.machine.reboot()
    host.reboot()
    assert host.modes == ["SPX", "SPX"]
    host.call("gpu_restore", state="restored")
    assert host.modes == ["SPX", "DPX"]
