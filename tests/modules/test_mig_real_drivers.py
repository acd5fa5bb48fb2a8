"""What the source of NVIDIA's kernel modules and tools shows of real drivers."""

from types import SimpleNamespace

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base import waiting
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia import in_use
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.driver import Driver
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.nvml import session
from gpusim import MIG_MODELS, MODELS
from gpusim.models import WIDE_1C
from gpusim.workloads import occupy
from mig_checks import before_write, converges, counts, refused, succeeds, unchanged, writes

SEVEN = [f"1g@{start}" for start in range(7)]
WHOLE = ["7g.80gb@0"]
WRITES_PER_GPU = 16
SPLIT_SEVEN = [{"instances": [{"profile": "7g", "compute": ["3c", "3c", "1c"]}]}]


@pytest.fixture
def four(make_host):
    host = make_host(*["h100-80gb"] * 4, fresh_uuids=True)
    for gpu in range(4):
        host.seed(gpu, *SEVEN)
    return host


def accepted(host):
    return [entry for entry in host.journal() if not entry["refused"]]


@pytest.mark.parametrize("ci", [0, None])
def test_a_passing_client_costs_only_the_refused_writes(four, run_module, ci):
    four.hold(3, start=5, ci=ci, refusals=2)
    result = succeeds(run_module(four, "mig_layout", layout="all-7g"))
    assert four.layouts() == [WHOLE] * 4
    assert len(result["actions"]) == len(accepted(four)) == 4 * WRITES_PER_GPU == len(four.journal()) - 2


def test_each_write_may_meet_a_passing_client_of_its_own(four, run_module):
    for start in range(7):
        four.hold(0, start=start, ci=0, refusals=3)
    succeeds(run_module(four, "mig_layout", layout="all-7g"))
    assert four.layouts() == [WHOLE] * 4


@pytest.mark.parametrize("on_busy", ["fail", "skip"])
def test_a_lasting_client_makes_only_its_gpu_busy(four, run_module, on_busy):
    before = four.layout(3)
    four.hold(3, start=5, ci=0)
    result = run_module(four, "mig_layout", layout="all-7g", on_busy=on_busy)
    assert four.layouts() == [WHOLE, WHOLE, WHOLE, before]
    assert len([entry for entry in writes(four) if entry["gpu"] < 3]) == 3 * WRITES_PER_GPU
    assert result["changed"] and result["busy_gpus" if on_busy == "fail" else "skipped_gpus"] == [3]


def test_a_wait_does_not_destroy_slices_over_and_over_for_a_client_that_cannot_be_seen(four, run_module):
    four.hold(0, start=5, ci=0)
    assert run_module(four, "mig_layout", layout="all-7g", on_busy="wait", timeout=3)["busy_gpus"] == [0]
    assert [entry["action"] for entry in accepted(four)] == ["destroy_ci"] * 5 + ["create_ci"] * 5


def test_work_that_is_given_the_slice_between_two_attempts_keeps_it(four, run_module):
    held = four.uuid(0, 1)
    four.hold(0, start=1, ci=0, refusals=1)
    with before_write(four, 2, lambda: occupy(four, "container", 0, 1)):
        result = run_module(four, "mig_layout", layout="all-7g")
    assert (result["busy_gpus"], four.uuid(0, 1)) == ([0], held)


def test_the_attempts_are_bounded_in_number_and_in_time(monkeypatch):
    slept = []
    monkeypatch.setattr(in_use, "sleep", slept.append)
    assert len(list(in_use.retries())) == len(slept) and 3 <= sum(slept) <= 10
    clock = iter(range(0, 1000, 10))
    monkeypatch.setattr(waiting, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    assert len(list(in_use.retries())) == 1


def test_a_passing_client_does_not_cost_a_reboot(host, run_module):
    host.hold(0, name="nvidia-smi", refusals=2)
    result = succeeds(run_module(host, "mig_layout", layout="all-7g"))
    assert host.shape() == [(True, True, WHOLE)]
    assert [step["action"] for step in result["actions"]].count("enable_mig") == 1


def test_a_passing_client_does_not_stop_an_undo(four, run_module):
    before = four.shape()

    def read_the_new_slice_and_lose_a_gpu():
        four.hold(0, start=0, ci=0, refusals=2)
        four.configure_gpu(2, lost=True)

    with before_write(four, WRITES_PER_GPU + 2, read_the_new_slice_and_lose_a_gpu):
        result = run_module(four, "mig_layout", layout="all-7g")
    assert result["undone"] and four.shape() == before
    assert result["msg"].endswith("GPUs 0, 1 are as they were found. Slices that were made again have new UUIDs.")


def test_a_refused_destroy_names_only_what_can_hold_the_slice(make_host, run_module):
    host = make_host("a100-80gb")
    host.seed(0, "3g@0", "3g@4")
    host.load_module("gdrdrv", "nvidia_fs", "nvidia_peermem", "nvidia_drm")
    host.hold(0, name="nvidia-persistenced")
    host.start_job(0, 0, name="neighbour")
    host.hold(0, 4, 0, name="profiler")
    message = run_module(host, "mig_layout", layout={"3g": 1})["msg"]
    assert "profiler" in message and "DCGM" in message
    assert not any(word in message for word in ("gdrdrv", "nvidia_", "persist", "neighbour", "unload"))


@pytest.mark.parametrize(
    ("modeset", "version", "named"), [(True, "580.95", True), (False, "580.95", False), (True, "595.45", False)]
)
def test_nvidia_drm_is_named_only_where_it_stands_against_a_reset(host, run_module, modeset, version, named):
    host.load_module("gdrdrv", "nvidia_drm", modeset=modeset)
    (host.root / "sys/module/nvidia").mkdir()
    (host.root / "sys/module/nvidia/version").write_text(version)
    host.hold(0)
    message = run_module(host, "mig_layout", layout="all-7g")["msg"]
    assert ("nvidia_drm" in message, "gdrdrv" in message) == (named, False)


def test_a_card_in_graphics_mode_that_is_asked_for_by_index_is_explained(make_host, run_module):
    host = make_host("rtx-pro-6000-workstation")
    host.configure_gpu(0, graphics_mode=True)
    refused(run_module, host, "mig_layout", "invalid", "display mode", layout=[{"gpus": [0], "instances": {"1g": 4}}])


def test_a_card_in_graphics_mode_is_named_wherever_the_layout_wants_mig_of_it(make_host, run_module):
    host = make_host("rtx-pro-6000-workstation", "l40s", "rtx-pro-6000")
    host.configure_gpu(0, graphics_mode=True)
    (note,) = run_module(host, "mig_plan", layout="all-1g", persist=False)["notes"]
    (warning,) = converges(run_module, host, "mig_layout", layout="all-1g")["warnings"]
    assert all("GPU 0 (NVIDIA RTX PRO 6000" in text and "display mode" in text for text in (note, warning))
    assert run_module(host, "mig_plan", layout="all-disabled", persist=False)["notes"] == []


def test_the_libraries_without_a_card_are_passed_over_and_a_card_without_its_module_is_not(make_host, run_module):
    bare, unloaded = make_host(), make_host("a30")
    unloaded.set_driver("not_loaded")
    plans = [run_module(host, "mig_plan", layout="all-1g", persist=False) for host in (bare, unloaded)]
    assert [plan["status"] for plan in plans] == ["converged", "broken"]
    assert run_module(bare, "gpu_facts")["ansible_facts"] == {"gpus": [], "gpu_errors": []}


@pytest.mark.parametrize("unreadable", ["contents", "everything"])
@pytest.mark.parametrize("layout", ["all-7g", "all-disabled"])
def test_a_gpu_that_cannot_be_read_while_its_mode_is_pending_asks_for_a_reboot(host, run_module, unreadable, layout):
    if layout == "all-disabled":
        host.seed(0, "3g@4")
    host.configure_gpu(0, reset="required", unreadable_while_pending=unreadable)
    before = host.shape()
    result = run_module(host, "mig_layout", layout=layout)
    assert (result["reason"], result["reboot_required"], host.shape()) == ("reboot_required", True, before)


@pytest.mark.parametrize("unreadable", ["contents", "everything"])
def test_such_a_gpu_goes_through_the_steps_of_a_reboot(host, run_module, unreadable):
    host.configure_gpu(0, reset="required", unreadable_while_pending=unreadable)
    result = succeeds(run_module(host, "mig_mode", state="enabled"))
    assert (result["reboot_required"], result["warnings"]) == (True, [])
    assert run_module(host, "mig_layout", layout="all-7g", check=True)["provisional"]
    host.hold(0, name="nvidia-persistenced")
    succeeds(run_module(host, "gpu_restore", state="idle"))
    host.start_job(0, name="trainer")
    refused(run_module, host, "gpu_restore", "busy", "trainer", state="idle")
    host.reboot()
    converges(run_module, host, "mig_layout", layout="all-7g")


def test_such_a_gpu_gets_its_slices_once_the_pending_mode_is_cancelled(host, run_module):
    host.set_mode(0, True, pending=False)
    host.configure_gpu(0, unreadable_while_pending="contents")
    converges(run_module, host, "mig_layout", layout="all-7g")
    assert host.shape() == [(True, True, WHOLE)]


def test_a_gpu_that_needs_a_reset_for_another_cause_is_not_taken_for_empty(host, run_module):
    host.configure_gpu(0, reset="required", unreadable_while_pending="everything")
    assert run_module(host, "mig_layout", layout="all-7g")["undone"]
    host.seed(0, "3g@0")
    for call in ("nvmlDeviceGetGpuInstances", "nvmlDeviceGetMigMode"):
        host.refuse(call, 16)
        refused(run_module, host, "mig_layout", "driver", "Reset the GPU", layout="all-7g")


def test_a_change_lists_the_slices_of_a_gpu_three_times_and_a_converged_run_once(four, run_module):
    for listings in (3, 1):
        four.count_calls()
        result = succeeds(run_module(four, "mig_layout", layout="all-7g"))
        assert four.calls()["nvmlDeviceGetMaxMigDeviceCount"] == 4 * listings
        assert [device["uuid"] for device in result["devices"]] == [four.uuid(gpu, 0) for gpu in range(4)]


def test_a_slice_that_is_made_again_in_the_same_place_is_read_with_its_new_uuid(four, enter_host):
    enter_host(four)
    with session() as nvml:
        driver = Driver(nvml)
        gpu = driver.read(0)
        instance = gpu.instances[0]
        driver.destroy_compute(gpu, instance, instance.compute[0])
        driver.create_compute(gpu, instance, instance.compute[0])
        assert driver.read(0).instances[0].compute[0].uuid == four.uuid(0, 0) != instance.compute[0].uuid


def test_a_slice_that_another_tool_has_made_anew_is_known_by_its_new_uuid(four, run_module):
    def make_it_anew_and_give_it_to_a_pod():
        four.seed(2, *SEVEN)
        occupy(four, "pod", 2, 1)

    with before_write(four, 2, make_it_anew_and_give_it_to_a_pod):
        succeeds(run_module(four, "mig_layout", layout={"1g": 1}))
    assert four.layout(2) == ["1g.10gb@1"]


@pytest.mark.parametrize("layout", [{"1g.6gb": 4}, "all-1g"])
def test_wrong_counts_while_mig_is_off_make_the_plan_provisional(make_host, run_module, layout):
    host = make_host("a30", wrong_profiles_while_off=True)
    assert succeeds(run_module(host, "mig_layout", layout=layout, check=True))["provisional"]
    converges(run_module, host, "mig_layout", layout=layout)
    assert counts(host) == {"1g.6gb": 4}


def test_a_name_that_is_listed_twice_while_mig_is_off_makes_the_plan_provisional(host, run_module):
    host.rename_profile(0, "1g.20gb", "1g.10gb")
    assert succeeds(run_module(host, "mig_layout", layout="all-3g", check=True))["provisional"]


def test_invalid_argument_for_placements_and_empty_slots_is_passed_over(make_host, run_module):
    host = make_host("h200", invalid_empty_slots=True)
    host.hide_placements(0, "1g.35gb")
    converges(run_module, host, "mig_layout", layout="all-3g")


def test_an_instance_of_a_profile_without_placements_is_not_overlooked(host, run_module):
    host.seed(0, "1g.20gb@0", "3g@4")
    host.hide_placements(0, "1g.20gb")
    converges(run_module, host, "mig_layout", layout={"3g": 1})
    assert host.layout(0) == ["3g.40gb@4"]


def test_a_slice_without_a_handle_keeps_its_uuid_and_so_its_protection(host, run_module):
    host.seed(0, "3g@0", "3g@4")
    host.refuse("nvmlDeviceGetMigDeviceHandleByIndex", 2)
    devices = unchanged(run_module, host, "mig_layout", layout="all-3g")["devices"]
    assert {device["uuid"] for device in devices} == {host.uuid(0, 0), host.uuid(0, 4)}
    refused(run_module, host, "mig_layout", "busy", "protect", layout="all-7g", protect=[host.uuid(0, 4)])


@pytest.mark.parametrize("model", [model for model in MIG_MODELS if MODELS[model].slices == 7])
def test_3c_3c_1c_is_refused_before_any_write_on_a_card_with_the_wide_1c(make_host, run_module, model):
    host = make_host(model)
    host.seed(0, "3g@0", "3g@4")
    if any(part.id == WIDE_1C for profile in MODELS[model].profiles for part in profile.compute):
        refused(run_module, host, "mig_layout", "invalid", "no room for 2 x 3c, 1 x 1c", layout=SPLIT_SEVEN)
    else:
        converges(run_module, host, "mig_layout", layout=SPLIT_SEVEN)


def test_a_compute_mode_lasts_without_persistence(host, run_module):
    host.run_persistenced(False)
    succeeds(run_module(host, "gpu_settings", settings={"compute_mode": "exclusive_process"}))
    assert [entry["action"] for entry in host.journal()] == ["set_compute_mode"]
    assert host.settings()[0]["compute_mode"] == "exclusive_process"


def test_a_gpu_that_leaves_mig_has_its_old_compute_mode_and_the_plan_allows_for_it(host, run_module):
    host.configure_gpu(0, compute_mode="prohibited")
    succeeds(run_module(host, "mig_layout", layout="all-7g"))
    planned = {"mig_modes": {host.gpus()[0]["pci_address"]: False}}
    settings = {"compute_mode": "default"}
    assert run_module(host, "gpu_settings", settings=settings, planned=planned, check=True)["changed"]
    succeeds(run_module(host, "mig_layout", layout="all-disabled"))
    assert host.settings()[0]["compute_mode"] == "prohibited"
    assert succeeds(run_module(host, "gpu_settings", settings=settings))["changed"]
