"""Settings and names through the playbooks. The scenario system_mig has the reboots."""

import json

import pytest

APPLY = "slicewise.gpu.apply"
CAP = {"power_limit_w": 150}


@pytest.fixture
def add(add):
    return lambda name, **variables: add(name, gpu_settings_persist=False, **variables)


def watts(host):
    return host.settings()[0]["power_limit_w"]


def test_plan_report_apply_and_the_way_back(fleet, add, tmp_path):
    named = [{"instances": [{"profile": "2g", "name": "chat"}, {"profile": "2g"}]}]
    host = add("node", mig_layout=named, gpu_settings="{power_limit_w: 150}")
    host.seed(0, "2g@0", "2g@2")
    host.start_job(0, 2)

    drawn = fleet.play("slicewise.gpu.plan").output
    assert "names of slices; GPU 0: power_limit_w 150" in drawn
    assert "+ GPU 0 (NVIDIA A30): power_limit_w 150" in drawn
    assert host.journal() == []

    assert fleet.play(APPLY, gpu_rollback_file=str(tmp_path / "back.yml")).returncode == 0
    assert ([entry["action"] for entry in host.journal()], watts(host)) == (["set_power_limit"], 150)
    host.configure_gpu(0, power_cap_mw=100_000)
    fleet.play("slicewise.gpu.report", gpu_report_dir=str(tmp_path / "report"))
    (found,) = json.loads((tmp_path / "report/report.json").read_text())["hosts"]
    assert (found["status"], found["gpus"][0]["wanted_settings"]) == ("differs", CAP)
    assert {one["name"]: one["uuid"] for one in found["gpus"][0]["devices"]}["chat"] == host.uuid(0, 0)

    del fleet.variables["node"]["gpu_settings"]
    assert fleet.play(APPLY, "-i", str(tmp_path / "back.yml")).returncode == 0
    assert watts(host) == 165
    assert not (host.root / "var/lib/slicewise/names.json").exists()


def test_settings_outlast_the_reset_for_a_mode_both_ways(fleet, add):
    reset, failing = add("reset", gpu_settings=CAP), add("failing", gpu_settings=CAP)
    leaving = add("leaving", mig_layout="all-disabled", gpu_settings={"compute_mode": "exclusive_process"})
    leaving.seed(0, "4g@0")
    fleet.variables["reset"]["gpu_settings"] = {**CAP, "ecc": True}
    reset.configure_gpu(0, ecc_pending=0)  # The reset must not bring this about.
    for host in (reset, failing):
        host.configure_gpu(0, power_cap_mw=150_000)
    failing.inject("fail", write=3)

    assert fleet.play(APPLY, "--check", gpu_serial="100%").returncode == 0
    run = fleet.play(APPLY, gpu_serial="100%")

    assert "2 changed, 0 unchanged, 0 deferred, 1 failed" in run.output
    assert (len(reset.layout(0)), watts(reset)) == (3, 150)
    assert reset.settings()[0]["ecc"]
    assert (failing.layout(0), watts(failing)) == (None, 150)
    assert leaving.settings()[0]["compute_mode"] == "exclusive_process"


def test_a_failed_setting_takes_the_layout_and_the_boot_record_back(fleet, add, install_systemd):
    named = [{"instances": [{"profile": "2g", "name": "chat"}]}]
    host = add("node", gpu_settings=CAP, mig_layout=named, mig_protect=["chat"])
    host.seed(0, "4g@0")
    install_systemd(host)
    record = host.root / "var/lib/slicewise/boot/settings.json"
    stored = {"version": 1, "gpus": ["0000:07:00.0"], "settings": {"0000:07:00.0": {"persistence": True}}}
    record.parent.mkdir(parents=True)
    record.write_text(json.dumps(stored))
    host.refuse("nvmlDeviceSetPowerManagementLimit", 999)
    assert "node failed: Could not set power_limit_w to 150" in fleet.play(APPLY, gpu_settings_persist=True).output
    assert (host.layout(0), watts(host), json.loads(record.read_text())) == (["4g.24gb@0"], 165, stored)


def test_what_is_refused_before_any_write(fleet, add):
    hosts = [
        add("forbidden", gpu_settings={**CAP, "ecc": False}),
        add("busy", gpu_settings={**CAP, "ecc": False}, mig_allow_reboot=True, mig_layout="all-disabled"),
    ]
    hosts[1].start_job(0, name="trainer")
    run = fleet.play(APPLY)
    assert "ecc false needs a reboot. Set `mig_allow_reboot: true`" in run.output
    assert "ECC needs a reboot, and the host is busy: process" in run.output

    hosts += [add("partitioned", gpu_settings={"compute_mode": "prohibited"}), add("fine", gpu_settings=CAP)]
    assert "has no compute_mode prohibited while MIG is on" in fleet.play(APPLY).output
    assert [host.journal() for host in hosts] == [[]] * 4


def test_the_role_alone(fleet, add):
    host = add("node")
    tasks = [{"ansible.builtin.include_role": {"name": "slicewise.gpu.gpu_settings"}, "vars": {"gpu_settings": CAP}}]
    run = fleet.play(tasks)
    assert run.returncode == 0, run.output
    assert (host.layout(0), watts(host)) == (None, 150)
    assert not (host.root / "var/lib/slicewise/interrupted.json").exists()
