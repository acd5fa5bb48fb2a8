"""dcgm_service against a stand-in systemctl."""

import pytest
from mig_checks import succeeds


@pytest.fixture
def systemd(host, install_systemd):
    return install_systemd(host)


@pytest.fixture
def service(host, run_module):
    return lambda state, **options: run_module(host, "dcgm_service", state=state, **options)


def test_only_what_was_running_is_started_again(systemd, service):
    systemd.add("nvsm")
    systemd.add("nvidia-dcgm", active=False)
    systemd.add("sshd")
    assert [succeeds(service("stopped"))["changed"] for __ in range(2)] == [True, False]
    assert systemd.active() == ["sshd.service"]
    assert [succeeds(service("restored"))["changed"] for __ in range(2)] == [True, False]
    assert systemd.changes() == ["stop nvsm.service", "start nvsm.service"]


def test_an_alias_is_stopped_once_and_restored_once(systemd, service):
    systemd.add("nvidia-dcgm", aliases=["dcgm"])
    succeeds(service("stopped"))
    succeeds(service("restored"))
    assert systemd.changes() == ["stop nvidia-dcgm.service", "start nvidia-dcgm.service"]


def test_clients_stop_first_and_start_last(systemd, service):
    systemd.add("dcgm")
    systemd.add("dcgm-exporter")
    succeeds(service("stopped"))
    succeeds(service("restored"))
    assert [change.replace(".service", "") for change in systemd.changes()] == [
        "stop dcgm-exporter",
        "stop dcgm",
        "start dcgm",
        "start dcgm-exporter",
    ]


def test_check_mode_predicts_and_touches_nothing(host, systemd, service):
    systemd.add("nvsm")
    result = succeeds(service("stopped", check=True, diff=True))
    assert result["changed"]
    assert "nvsm" in result["diff"]["before"]
    assert systemd.changes() == []
    assert list((host.root / "var/lib").iterdir()) == []


def test_a_second_stop_adds_to_the_record(systemd, service):
    systemd.add("nvsm")
    systemd.add("nvidia-persistenced")
    succeeds(service("stopped"))
    succeeds(service("stopped", units=["nvidia-persistenced"]))
    assert systemd.active() == []
    succeeds(service("restored"))
    assert systemd.active() == ["nvidia-persistenced.service", "nvsm.service"]


def test_started_starts_what_is_installed(systemd, service):
    systemd.add("nvidia-dcgm", active=False)
    assert [succeeds(service("started"))["changed"] for __ in range(2)] == [True, False]
    assert systemd.active() == ["nvidia-dcgm.service"]


def test_a_unit_that_fails_to_start_stays_owed_and_the_others_start(systemd, service):
    systemd.add("nvsm")
    systemd.add("nvidia-dcgm", fails=["start"])
    succeeds(service("stopped"))
    result = service("restored")
    assert result["failed"]
    assert "nvidia-dcgm" in result["msg"]
    assert systemd.active() == ["nvsm.service"]
    systemd.add("nvidia-dcgm", active=False)
    succeeds(service("restored"))
    assert systemd.active() == ["nvidia-dcgm.service", "nvsm.service"]


def test_a_unit_that_fails_to_stop_is_named_and_the_rest_can_be_restored(systemd, service):
    systemd.add("nvsm")
    systemd.add("nvidia-dcgm", fails=["stop"])
    assert "nvidia-dcgm" in service("stopped")["msg"]
    succeeds(service("restored"))
    assert systemd.active() == ["nvidia-dcgm.service", "nvsm.service"]


@pytest.mark.parametrize("unit", ["nv*", "--all", "a;b"])
def test_only_plain_unit_names_are_taken(systemd, service, unit):
    assert service("stopped", units=[unit])["reason"] == "invalid"
    assert systemd.changes() == []


def test_without_systemd_only_an_empty_list_works(service):
    assert not succeeds(service("stopped", units=[]))["changed"]
    assert not succeeds(service("restored"))["changed"]
    assert "systemd" in service("stopped")["msg"]


def test_a_stop_that_would_take_a_job_along_is_refused(host, install_systemd, run_module):
    systemd = install_systemd(host)
    systemd.add("training")
    systemd.add("nvidia-persistenced", required_by=["training"])
    result = run_module(host, "dcgm_service", state="stopped", units=["nvidia-persistenced"])
    assert result["reason"] == "invalid"
    assert "would also stop training.service" in result["msg"]
    assert systemd.changes() == []


def test_an_unlisted_part_of_nvsm_is_stopped_and_restored_with_it(host, install_systemd, run_module):
    systemd = install_systemd(host)
    systemd.add("nvsm-exporter")
    systemd.add("nvsm", required_by=["nvsm-exporter"])
    run_module(host, "dcgm_service", state="stopped")
    assert systemd.active() == []
    run_module(host, "dcgm_service", state="restored")
    assert systemd.active() == ["nvsm-exporter.service", "nvsm.service"]


def test_a_unit_that_was_crashing_before_does_not_block_later_runs(host, install_systemd, run_module):
    install_systemd(host).add("dcgm-exporter", crashing=True, fails=["start"])
    run_module(host, "dcgm_service", state="stopped")
    result = run_module(host, "dcgm_service", state="restored")
    assert not result["failed"]
    assert "dcgm-exporter.service" in result["warnings"][0]
    assert not (host.root / "var/lib/slicewise/services.json").exists()
