"""What counts as busy, and on_busy."""

import threading
import time

import pytest
from mig_checks import converges, counts, refused, succeeds, unchanged


@pytest.fixture
def host(make_host):
    host = make_host("a100-80gb", "a100-80gb")
    host.seed(0, "3g@0", "3g@4")
    host.seed(1, "3g@0", "3g@4")
    return host


@pytest.mark.parametrize("kind", ["compute", "graphics", "mps"])
def test_a_process_of_any_kind_stops_the_whole_host(host, run_module, kind):
    pid = host.start_job(1, 4, name="trainer", kind=kind)
    refused(run_module, host, "mig_layout", "busy", "GPU 1", "3g.40gb", str(pid), "trainer", layout="all-7g")


@pytest.mark.parametrize("model", ["a100-80gb", "h200"])
def test_a_job_on_a_whole_gpu_stops_the_mode_change(make_host, run_module, model):
    host = make_host(model)
    pid = host.start_job(0)
    refused(run_module, host, "mig_layout", "busy", str(pid), layout="all-7g")
    refused(run_module, host, "mig_mode", "busy", str(pid), state="enabled")
    unchanged(run_module, host, "mig_layout", layout="all-disabled")


def test_a_job_on_a_whole_gpu_stops_the_first_instance(host, run_module):
    host.seed(0)
    pid = host.start_job(0)
    refused(run_module, host, "mig_layout", "busy", str(pid), layout="all-3g")


def test_a_process_list_that_cannot_be_read_is_not_taken_for_idle(host, run_module):
    host.refuse("nvmlDeviceGetComputeRunningProcesses", 999)
    refused(run_module, host, "mig_layout", "driver", layout="all-7g")


def test_idle_compute_instances_change_beside_a_busy_one(host, run_module):
    host.seed(0, "4g@0:2c,2c")
    host.start_job(0, 0, 1)
    layout = [{"gpus": 0, "instances": [{"profile": "4g", "compute": ["2c", "1c", "1c"]}]}]
    converges(run_module, host, "mig_layout", layout=layout)
    assert host.layout(0) == ["4g.40gb@0:1c,1c,2c"]


@pytest.mark.parametrize("spell", [str, str.upper, str.lower, " {}\r\n".format])
def test_a_protected_slice_is_worked_around(host, run_module, spell):
    protect = [spell(host.uuid(1, 0))]
    refused(run_module, host, "mig_layout", "busy", "GPU 1", "protect", layout="all-7g", protect=protect)
    converges(run_module, host, "mig_layout", layout={"3g": 1, "1g": 1}, protect=protect)
    assert "3g.40gb@0" in host.layout(1)


def test_a_protected_gpu_is_not_changed_at_all(host, run_module):
    refused(run_module, host, "mig_layout", "busy", "GPU 0", layout={"3g": 1}, protect=[host.uuid(0)])


def test_skip_converges_the_other_gpus(host, run_module):
    pid = host.start_job(0, 4)
    result = converges(run_module, host, "mig_layout", layout="all-7g", on_busy="skip")
    assert result["skipped_gpus"] == [0]
    assert host.layouts() == [["3g.40gb@0", "3g.40gb@4"], ["7g.80gb@0"]]
    assert unchanged(run_module, host, "mig_layout", layout="all-7g", on_busy="skip")["skipped_gpus"] == [0]
    host.end_job(pid)
    assert converges(run_module, host, "mig_layout", layout="all-7g", on_busy="skip")["skipped_gpus"] == []


def test_skip_does_not_hide_a_wrong_layout(host, run_module):
    host.start_job(0, 4)
    layout = [{"instances": {"7g": 1}}, {"gpus": 0, "instances": {"7g": 2}}]
    refused(run_module, host, "mig_layout", "invalid", layout=layout, on_busy="skip")


def test_wait_goes_on_when_the_job_ends(host, run_module):
    pid = host.start_job(1, 4)
    writes_meanwhile = []

    def end_job():
        time.sleep(0.5)
        writes_meanwhile.extend(host.journal())
        host.end_job(pid)

    job = threading.Thread(target=end_job)
    job.start()
    succeeds(run_module(host, "mig_layout", layout="all-7g", on_busy="wait", timeout=100))
    job.join()
    assert writes_meanwhile == []
    assert [counts(host, 0), counts(host, 1)] == [{"7g.80gb": 1}] * 2


def test_wait_gives_up_at_the_timeout(host, run_module):
    pid = host.start_job(1, 4)
    result = run_module(host, "mig_layout", layout="all-7g", on_busy="wait", timeout="1")
    assert result["reason"] == "busy"
    assert str(pid) in result["msg"]
    assert host.journal() == []


@pytest.mark.parametrize("start", range(7))
def test_cancelling_a_pending_mode_does_not_forget_what_is_protected(host, run_module, start):
    host.seed(0, *(f"1g@{position}" for position in range(7)))
    host.set_mode(0, True, pending=False)
    converges(run_module, host, "mig_layout", layout={"2g": 1, "1g": 5}, protect=[host.uuid(0, start=start)])
    assert f"1g.10gb@{start}" in host.layout(0)


def test_a_process_whose_compute_instance_is_unknown_holds_its_whole_gpu_instance(host, run_module):
    pid = host.start_job(1, 4)
    with host.edit() as state:
        state.clients[0].ci = -1
    refused(run_module, host, "mig_layout", "busy", "GPU 1", str(pid), layout="all-7g")
