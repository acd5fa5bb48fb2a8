"""mig_mode, gpu_instance and compute_instance."""

import pytest
from mig_checks import converges, counts, refused, refused_unless_prepared, succeeds, unchanged, writes


def devices(run_module, host):
    gpus = succeeds(run_module(host, "gpu_facts"))["ansible_facts"]["gpus"]
    return [(device["profile"], device["selector"], device["uuid"]) for gpu in gpus for device in gpu["devices"]]


@pytest.mark.parametrize("driver", ["", "r470"])
def test_an_a100_step_by_step(make_host, run_module, driver):
    host = make_host("a100-80gb", driver=driver)

    def step(module, layout, **options):
        converges(run_module, host, module, gpus=[0], **options)
        assert len(host.journal()) == 1
        assert host.layout(0) == layout

    step("mig_mode", [], state="enabled")
    step("gpu_instance", ["7g.80gb@0:none"], profile=0)
    step("compute_instance", ["7g.80gb@0"], profile=4)
    assert devices(run_module, host) == [("7g.80gb", "0:0", host.uuid(0, 0))]
    step("compute_instance", ["7g.80gb@0:none"], state="absent")
    step("gpu_instance", [], state="absent")
    step("mig_mode", None, state="disabled")
    assert devices(run_module, host) == [(None, "0", host.uuid(0))]


class TestMigMode:
    def test_all_passes_over_gpus_without_mig(self, make_host, run_module):
        host = make_host("l40s", "h200")
        assert not converges(run_module, host, "mig_mode", state="enabled")["reboot_required"]
        assert host.layouts() == [None, []]
        refused(run_module, host, "mig_mode", "invalid", "GPU 0", "L40S", gpus="0", state="enabled")

    def test_enabling_keeps_existing_instances(self, host, run_module):
        host.seed(0, "3g@4")
        unchanged(run_module, host, "mig_mode", state="enabled")

    def test_disabling_over_idle_instances_needs_force(self, host, run_module):
        host.seed(0, "3g@4", "1g@0:none")
        refused(run_module, host, "mig_mode", "invalid", "force", state="disabled")
        converges(run_module, host, "mig_mode", state="disabled", force=True)
        assert host.layout(0) is None

    def test_force_does_not_override_busy(self, host, run_module):
        host.seed(0, "3g@4", "1g@0")
        pid = host.start_job(0, 4)
        refused(run_module, host, "mig_mode", "busy", str(pid), state="disabled", force=True)

    @pytest.mark.parametrize("enabled", [True, False])
    def test_a_stray_pending_mode_is_cancelled(self, host, run_module, enabled):
        host.set_mode(0, enabled, pending=not enabled)
        converges(run_module, host, "mig_mode", state="enabled" if enabled else "disabled")
        assert host.shape()[0][:2] == (enabled, enabled)

    @pytest.mark.parametrize("reset", ["required", "unsupported", "silent"])
    def test_a_mode_that_stays_pending_asks_for_a_reboot(self, host, run_module, reset):
        host.configure_gpu(0, reset=reset)
        first = succeeds(run_module(host, "mig_mode", state="enabled"))
        assert (first["changed"], first["reboot_required"]) == (True, True)
        second = succeeds(run_module(host, "mig_mode", state="enabled"))
        assert (second["changed"], second["reboot_required"]) == (False, True)
        assert host.shape() == [(False, True, None)]
        host.reboot()
        assert not unchanged(run_module, host, "mig_mode", state="enabled")["reboot_required"]

    def test_a_pending_mode_is_activated_once_its_holder_is_gone(self, host, run_module):
        host.set_mode(0, False, pending=True)
        result = succeeds(run_module(host, "mig_mode", state="enabled"))
        assert (result["changed"], result["reboot_required"]) == (True, False)
        assert host.layout(0) == []


class TestGpuInstance:
    def test_present_means_at_least_one_and_others_stay(self, host, run_module):
        host.seed(0, "1g@0", "1g@1")
        unchanged(run_module, host, "gpu_instance", profile="1g.10gb")
        converges(run_module, host, "gpu_instance", profile="3g")
        assert host.layout(0) == ["1g.10gb@0", "1g.10gb@1", "3g.40gb@4:none"]

    def test_count_is_exact_on_each_gpu(self, make_host, run_module):
        host = make_host("a100-80gb", "a30")
        host.seed(0, "1g@0:none", "1g@1:none", "1g@2:none", "3g@4")
        host.seed(1)
        converges(run_module, host, "gpu_instance", profile="1g", count="2")
        assert [counts(host, 0), counts(host, 1)] == [{"1g.10gb:none": 2, "3g.40gb": 1}, {"1g.6gb:none": 2}]

    def test_a_lower_count_spares_the_busy_instance(self, host, run_module):
        host.seed(0, "1g@0", "1g@1", "1g@2")
        host.start_job(0, 1)
        converges(run_module, host, "gpu_instance", profile="1g", count=1, force=True)
        assert host.layout(0) == ["1g.10gb@1"]

    def test_start_pins_the_position(self, host, run_module):
        host.seed(0, "2g@4")
        converges(run_module, host, "gpu_instance", profile="2g", start=0, compute=True)
        assert host.layout(0) == ["2g.20gb@0", "2g.20gb@4"]

    def test_compute_fills_an_existing_empty_instance(self, host, run_module):
        host.seed(0, "3g@4:none")
        converges(run_module, host, "gpu_instance", profile="3g", compute=True)
        assert [entry["action"] for entry in host.journal()] == ["create_ci"]

    @pytest.mark.parametrize(
        "options", [{"profile": "4g"}, {"profile": "2g", "start": 0}, {"profile": "3g", "count": 2}]
    )
    def test_it_never_destroys_another_profile_to_make_room(self, host, run_module, options):
        host.seed(0, "1g@0:none")
        refused(run_module, host, "gpu_instance", "invalid", "GPU 0", **options)

    def test_it_needs_mig_on(self, host, run_module):
        refused_unless_prepared(run_module, host, "gpu_instance", "GPU 0 ", gpus=0, profile="1g")

    def test_absent_needs_gpus(self, host, run_module):
        host.seed(0, "1g@0:none")
        result = run_module(host, "gpu_instance", state="absent")
        assert result["failed"]
        assert "gpus" in result["msg"]
        assert host.journal() == []

    @pytest.mark.parametrize(
        ("match", "left"),
        [
            ({"profile": "1g"}, ["3g.40gb@4:none"]),
            ({"start": 0}, ["1g.10gb@1:none", "3g.40gb@4:none"]),
            ({"id": 2}, ["1g.10gb@0:none", "1g.10gb@1:none"]),
            ({}, []),
        ],
    )
    def test_absent_takes_those_that_match(self, host, run_module, match, left):
        host.seed(0, "1g@0:none", "1g@1:none", "3g@4:none")
        converges(run_module, host, "gpu_instance", gpus="all", state="absent", **match)
        assert host.layout(0) == left

    def test_id_zero_is_an_id(self, host, run_module):
        host.seed(0, "3g@4:none")
        unchanged(run_module, host, "gpu_instance", gpus=0, state="absent", id=0)
        host.seed(0, "7g@0:none")
        converges(run_module, host, "gpu_instance", gpus=0, state="absent", id=0)

    def test_compute_instances_go_only_with_force_and_never_while_busy(self, host, run_module):
        host.seed(0, "3g@4:1c,1c")
        refused(run_module, host, "gpu_instance", "invalid", "force", gpus=0, state="absent")
        pid = host.start_job(0, 4, 1)
        refused(run_module, host, "gpu_instance", "busy", str(pid), gpus=0, state="absent", force=True)
        host.end_job(pid)
        converges(run_module, host, "gpu_instance", gpus=0, state="absent", force=True)
        assert host.layout(0) == []


class TestComputeInstance:
    def test_the_default_fills_every_gpu_instance(self, make_host, run_module):
        host = make_host("h100-80gb")
        host.seed(0, "1g.20gb@0:none", "2g@2:none", "3g@4")
        converges(run_module, host, "compute_instance")
        assert host.layout(0) == ["1g.20gb@0", "2g.20gb@2", "3g.40gb@4"]

    @pytest.mark.parametrize("gpu_instance", [2, "2", "3g.40gb", "3g"])
    def test_a_gpu_instance_is_named_by_id_or_profile(self, host, run_module, gpu_instance):
        host.seed(0, "4g@0:none", "3g@4:none")
        converges(run_module, host, "compute_instance", gpu_instance=gpu_instance, profile="1c", count=3)
        assert host.layout(0) == ["4g.40gb@0:none", "3g.40gb@4:1c,1c,1c"]

    @pytest.mark.parametrize("profile", ["2c", "2c.4g.40gb", " MIG 2C.4G.40GB ", 1, "1"])
    def test_profile_spellings(self, host, run_module, profile):
        host.seed(0, "4g@0:1c")
        converges(run_module, host, "compute_instance", profile=profile)
        assert host.layout(0) == ["4g.40gb@0:1c,2c"]

    def test_a_lower_count_spares_the_busy_one(self, host, run_module):
        host.seed(0, "3g@4:1c,1c,1c")
        host.start_job(0, 4, 1)
        kept = host.uuid(0, 4, 1)
        converges(run_module, host, "compute_instance", profile="1c", count=1)
        assert [ci["uuid"] for ci in host.gpus()[0]["instances"][0]["compute"]] == [kept]

    def test_absent_by_id(self, host, run_module):
        host.seed(0, "4g@0:2c,1c")
        converges(run_module, host, "compute_instance", gpus=0, id=0, state="absent")
        assert host.layout(0) == ["4g.40gb@0:1c"]
        assert len(writes(host)) == 1

    def test_a_busy_one_stays(self, host, run_module):
        host.seed(0, "4g@0:2c,2c")
        host.start_job(0, 0, 1, name="trainer")
        refused(run_module, host, "compute_instance", "busy", "trainer", gpus=0, state="absent")

    @pytest.mark.parametrize("options", [{"profile": "3c"}, {"profile": "2c", "count": 2}, {}])
    def test_what_cannot_be_made_is_refused(self, host, run_module, options):
        host.seed(0, "4g@0:1c")
        refused(run_module, host, "compute_instance", "invalid", **options)

    @pytest.mark.parametrize("parent", [9, "2g"])
    def test_it_needs_its_gpu_instance(self, host, run_module, parent):
        host.seed(0, "4g@0:1c")
        refused_unless_prepared(run_module, host, "compute_instance", "no GPU instance", gpu_instance=parent)
