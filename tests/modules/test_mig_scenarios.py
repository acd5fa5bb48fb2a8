"""Faults that operators have met with other tools, and drivers that tell less than today's."""

import pytest
from gpusim import MIG_MODELS, MODELS
from mig_checks import converges, counts, refused, succeeds, unchanged, writes


def profile_names(run_module, host, gpu=0):
    gpus = succeeds(run_module(host, "gpu_facts"))["ansible_facts"]["gpus"]
    return {profile["id"]: profile["name"] for profile in gpus[gpu]["mig"]["profiles"]}


def test_a_gpu_is_reshaped_around_a_running_job(make_host, run_module):
    host = make_host("a100-40gb")
    host.seed(0, "2g@0", "1g@2", "1g@3", "3g@4")
    host.start_job(0, 3)
    converges(run_module, host, "mig_layout", layout={"1g": 7})
    assert counts(host) == {"1g.5gb": 7}
    assert sorted(entry["subject"] for entry in writes(host, "destroy_gi")) == ["2g.10gb", "3g.20gb"]


def test_a_profile_of_another_model_is_refused_with_the_valid_names(host, run_module):
    host.seed(0, "3g@0", "3g@4")
    valid = [profile.name for profile in MODELS["a100-80gb"].profiles]
    refused(run_module, host, "mig_layout", "invalid", *valid, layout={"2g.10gb": 3})


@pytest.mark.parametrize(
    ("module", "options"),
    [("mig_mode", {"gpus": [1], "state": "enabled"}), ("mig_layout", {"layout": [{"gpus": [1], "instances": {}}]})],
)
def test_a_busy_neighbour_is_not_touched(make_host, run_module, module, options):
    host = make_host("a100-80gb", "a100-80gb")
    host.start_job(0)
    converges(run_module, host, module, **options)
    assert [entry["gpu"] for entry in host.journal()] == [1]


def test_a_kernel_module_that_holds_the_gpu_is_named(host, run_module):
    host.load_module("nvidia_drm")
    result = run_module(host, "mig_layout", layout="all-7g")
    assert result["failed"]
    assert "nvidia_drm" in result["msg"]
    assert host.shape() == [(False, False, None)]


def test_a_daemon_that_holds_the_gpu_is_named(host, run_module):
    host.hold(0, name="nvidia-persistenced", unit="nvidia-persistenced.service")
    result = run_module(host, "mig_layout", layout="all-7g")
    assert result["failed"]
    assert "nvidia-persistenced" in result["msg"]
    assert host.shape() == [(False, False, None)]


@pytest.mark.parametrize("reset", ["required", "unsupported", "silent"])
def test_a_refused_reset_undoes_the_whole_host_and_asks_for_a_reboot(make_host, run_module, reset):
    host = make_host("h200", "a100-80gb", "a100-80gb", "a100-80gb")
    host.seed(0, "7g@0")
    for gpu in (1, 3):
        host.configure_gpu(gpu, reset=reset)
    before = host.shape()
    result = run_module(host, "mig_layout", layout="all-3g")
    assert (result["failed"], result["reason"], result["reboot_required"]) == (True, "reboot_required", True)
    assert [f"GPU {gpu}" in result["msg"] for gpu in range(4)] == [False, True, False, True]
    assert host.shape() == before

    assert succeeds(run_module(host, "mig_mode", state="enabled"))["reboot_required"]
    host.reboot()
    converges(run_module, host, "mig_layout", layout="all-3g")


@pytest.mark.parametrize("stays_pending", [False, True])
def test_a_refused_reset_while_disabling_brings_the_instances_back(make_host, run_module, stays_pending):
    host = make_host("a100-80gb", disable_stays_pending=stays_pending)
    host.seed(0, "3g@4:2c,1c", "1g@1")
    host.configure_gpu(0, reset="required")
    before = host.shape()
    assert run_module(host, "mig_layout", layout="all-disabled")["reason"] == "reboot_required"
    assert host.shape() == before


def test_a_hidden_holder_of_a_compute_instance_fails_the_bare_module_and_is_named(make_host, run_module):
    host = make_host("h200")
    host.seed(0, "1g@0", "2g@2", "3g@4")
    host.hold(0, 2, 0, name="nv-hostengine", unit="nvidia-dcgm.service")
    before = host.shape()
    result = run_module(host, "mig_layout", layout="all-7g")
    assert result["failed"]
    assert "nvidia-dcgm" in result["msg"]
    assert host.shape() == before


def test_boards_of_one_model_keep_their_own_profile_names(make_host, run_module):
    host = make_host("gb200", "gb200")
    host.rename_profile(1, "1g.23gb", "1g.24gb")
    assert [profile_names(run_module, host, gpu)[19] for gpu in (0, 1)] == ["1g.23gb", "1g.24gb"]
    refused(run_module, host, "mig_layout", "invalid", "GPU 1", "1g.24gb", layout={"1g.23gb": 1})
    layout = [{"gpus": [0], "instances": {"1g.23gb": 7}}, {"gpus": [1], "instances": {"1g.24gb": 7}}]
    converges(run_module, host, "mig_layout", layout=layout)
    unchanged(run_module, host, "mig_layout", layout="all-1g")


@pytest.mark.parametrize("model", MIG_MODELS)
@pytest.mark.parametrize("setting", ["no_profile_names", "no_names_while_off"])
def test_computed_names_equal_nvidias(make_host, run_module, model, setting):
    host = make_host(model, **{setting: True})
    assert profile_names(run_module, host) == {profile.id: profile.name for profile in MODELS[model].profiles}


class TestNoProfilesWhileMigIsOff:
    @pytest.fixture
    def host(self, make_host):
        return make_host("h100-80gb", no_profiles_while_off=True)

    def test_the_plan_is_provisional_and_a_run_reaches_the_layout(self, host, run_module):
        assert run_module(host, "mig_layout", layout="all-balanced", check=True)["provisional"]
        assert not converges(run_module, host, "mig_layout", layout="all-balanced").get("provisional")
        assert counts(host) == {"1g.10gb": 2, "2g.20gb": 1, "3g.40gb": 1}

    @pytest.mark.parametrize("layout", [{"3g": 3}, {"2g.10gb": 1}])
    def test_the_mode_is_undone_if_the_layout_is_wrong(self, host, run_module, layout):
        assert run_module(host, "mig_layout", layout=layout)["reason"] == "invalid"
        assert host.shape() == [(False, False, None)]

    def test_no_instance_is_destroyed_before_the_plan_is_certain(self, make_host, run_module):
        host = make_host("h100-80gb", "a30", no_profiles_while_off=True)
        host.seed(0, "7g@0")
        assert run_module(host, "mig_layout", layout={"3g": 1})["reason"] == "invalid"
        assert {entry["action"] for entry in host.journal()} == {"set_mode"}


def test_a_plan_that_the_driver_confirms_is_not_provisional(host, run_module):
    host.seed(0, "7g@0")
    assert not run_module(host, "mig_layout", layout="all-balanced", check=True).get("provisional")


class TestOldDrivers:
    def test_r470_works_with_computed_names_and_sees_jobs(self, make_host, run_module):
        host = make_host("a100-40gb", driver="r470")
        converges(run_module, host, "mig_layout", layout={"1g.5gb+me": 1, "2g.10gb": 1, "1c.3g.20gb": 3})
        assert counts(host) == {"1g.5gb+me": 1, "2g.10gb": 1, "3g.20gb:1c,1c,1c": 1}
        pid = host.start_job(0, host.gpus()[0]["instances"][0]["start"])
        refused(run_module, host, "mig_layout", "busy", str(pid), layout="all-7g")

    def test_r470_fills_an_instance_largest_first_since_it_cannot_place(self, make_host, run_module):
        host = make_host("a100-80gb", driver="r470")
        layout = [{"instances": [{"profile": "7g", "compute": ["1c", "2c", "4c"]}]}]
        converges(run_module, host, "mig_layout", layout=layout)
        assert host.layout(0) == ["7g.80gb@0:4c,2c,1c"]

    @pytest.mark.parametrize(
        ("before", "compute"), [("7g@0:none", ["3c", "2c", "2c"]), ("4g@0:1c@1,1c@2", ["2c", "1c", "1c"])]
    )
    def test_r470_calls_a_mix_of_compute_instances_provisional_and_undoes_one_that_the_driver_misplaces(
        self, make_host, run_module, before, compute
    ):
        host = make_host("a100-80gb", driver="r470")
        host.seed(0, before)
        found = host.shape()
        layout = [{"instances": [{"profile": before[:2], "compute": compute}]}]
        assert run_module(host, "mig_layout", layout=layout, check=True)["provisional"]
        assert run_module(host, "mig_layout", layout=layout)["reason"] == "driver"
        assert host.shape() == found

    def test_r470_refuses_a_profile_that_it_does_not_have(self, make_host, run_module):
        refused(run_module, make_host("a100-80gb", driver="r470"), "mig_layout", "invalid", layout="all-1g.20gb")

    def test_an_older_driver_is_told_the_version_needed(self, make_host, run_module):
        host = make_host("a100-40gb", driver="r450")
        refused(run_module, host, "mig_layout", "driver", "470", "nvml", layout="all-balanced")
