"""The modules behind the role dcgm, short of the exporter, which the system tests cover."""

import socket

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Busy
from ansible_collections.slicewise.gpu.plugins.module_utils._core.dcgm import boot_job, exporter, packages
from ansible_collections.slicewise.gpu.plugins.module_utils._core.gpus.exclusion import Exclusion
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.followers import renewals
from ansible_collections.slicewise.gpu.plugins.module_utils._core.run import followers
from ansible_collections.slicewise.gpu.plugins.module_utils._core.run.boot_job import run_job
from ansible_collections.slicewise.gpu.plugins.plugin_utils._actions.boot import BootProgram
from dcgmsim.engine import Engine

SHIPPED = {"digest": "digest-1", "program": "ZGlnZXN0LTE="}
GROUPS = [{"name": "slices", "devices": "all"}, {"name": "small", "gpus": [0], "devices": ["1g"]}]


@pytest.fixture
def systemd(host, install_systemd):
    systemd = install_systemd(host)
    systemd.add("nvidia-dcgm")
    return systemd


@pytest.fixture
def engine(host, systemd, run_module):
    host.seed(0, "1g@0", "3g@4")
    engine = Engine.install(host)
    assert run_module(host, "dcgm_setup", groups=GROUPS, shipped=SHIPPED)["changed"]
    return engine


def test_setup_converges_and_retires_only_its_own_groups(host, engine, run_module):
    assert engine.groups() == [("slices", {(0, 0), (0, 4)}), ("small", {(0, 0)})]
    assert engine.read()["watched"]
    assert not run_module(host, "dcgm_setup", groups=GROUPS, shipped=SHIPPED)["changed"]
    assert not run_module(host, "dcgm_refresh")["changed"]
    run_module(host, "dcgm_group", name="theirs")
    run_module(host, "dcgm_setup", groups=GROUPS[:1], shipped=SHIPPED)
    assert [name for name, _members in engine.groups()] == ["slices", "theirs"]


def test_refresh_follows_a_repartition_and_survives_a_member_that_is_gone(host, engine, run_module):
    host.seed(0, "4g@0", "2g@4")
    engine.restart()
    predicted = run_module(host, "dcgm_refresh", check=True)
    assert (engine.groups(), engine.read()["watched"]) == ([], False)
    result = run_module(host, "dcgm_refresh")
    assert engine.groups() == [("slices", {(0, 0), (0, 4)}), ("small", set())]
    assert result == predicted
    assert "No device matches '1g'" in result["warnings"][0]


def test_refresh_leaves_a_stopped_engine_stopped(host, engine, systemd, run_module):
    systemd.add("nvidia-dcgm", active=False)
    engine.configure(running=False)
    result = run_module(host, "dcgm_refresh")
    assert (result["failed"], result["changed"], systemd.active()) == (False, False, [])
    assert "is stopped" in result["warnings"][0]


def test_refresh_needs_no_driver_or_systemd_where_the_role_never_ran(host, run_module):
    host.set_driver("not_loaded")
    result = run_module(host, "dcgm_refresh")
    assert (result["failed"], result["changed"], result["managed"]) == (False, False, False)
    assert not list(host.root.glob("**/slicewise*"))


def test_the_boot_job_restores_groups_and_watches(host, engine, enter_host):
    before = engine.groups()
    engine.restart()
    enter_host(host)
    assert run_job(boot_job.RECORD, boot_job.main) == 0
    assert (engine.groups(), engine.read()["watched"]) == (before, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": 3, "exporter": "none"}, "has DCGM 4.6.0"),
        ({"exporter": "container"}, "needs Docker"),
        ({"groups": [{"name": "a", "devices": "7g"}]}, "No device matches"),
        ({"groups": [{"name": "a"}, {"name": "a "}]}, "twice"),
        ({"groups": [{"name": "a", "gpu": 0}]}, "unknown key 'gpu'"),
    ],
)
def test_the_role_refuses_before_it_installs(host, run_module, options, message):
    Engine.install(host)
    result = run_module(host, "dcgm_setup", state="checked", **options)
    assert result["reason"] == "invalid"
    assert message in result["msg"]


def test_an_exporter_of_the_site_is_spared(host, systemd, run_module):
    def checked(port):
        return run_module(host, "dcgm_setup", state="checked", exporter_address="127.0.0.1", exporter_port=port)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert f"Another program listens on port {port}" in checked(port)["msg"]
        systemd.add("nvidia-dcgm-exporter")
        assert not checked(port)["failed"]
    assert "Correct `dcgm_exporter_address` or `dcgm_exporter_port`" in checked(94000)["msg"]
    unit = host.root / exporter.UNIT_FILE.lstrip("/")
    unit.parent.mkdir(parents=True, exist_ok=True)
    unit.write_text("[Service]\nExecStart=/usr/bin/dcgm-exporter --web-config-file /etc/tls.yml\n")
    assert "is not from this collection" in checked(port)["msg"]


def test_a_host_without_nvidia_gpus_is_passed_over(host, run_module):
    host.set_driver("absent")
    assert run_module(host, "dcgm_setup", state="checked")["has_gpus"] is False


def test_an_install_is_put_off_while_a_daemon_reload_would_rob_containers(host, enter_host, monkeypatch):
    enter_host(host)
    monkeypatch.setattr(exporter, "legacy_gpu_containers", lambda: ["container web (1a2b3c)"])
    options = {"version": 4, "exporter_port": None, "repository": "", "groups": []}
    with pytest.raises(Busy, match=r"container web.*dcgm_allow_daemon_reload"):
        packages.install_info({**options, "exporter": "package", "allow_daemon_reload": False})
    assert packages.install_info({**options, "exporter": "package", "allow_daemon_reload": True})["installed"] is False
    Engine.install(host)
    assert packages.install_info({**options, "exporter": "none", "allow_daemon_reload": False})["installed"] is True


def test_work_that_dcgmi_did_counts_despite_its_exit_status(host, systemd, run_module):
    engine = Engine.install(host, late_status=253)
    assert run_module(host, "dcgm_setup", groups=[{"name": "all"}], shipped=SHIPPED)["changed"]
    assert (engine.groups(), engine.read()["watched"]) == ([("all", {0})], True)
    assert run_module(host, "dcgm_info")["profiling_fields"]
    assert len(run_module(host, "dcgm_metrics_info", samples=1)["samples"]) == 1
    assert not run_module(host, "dcgm_group", name="all", state="absent")["failed"]


def test_health_watches_are_read_back(host, systemd, run_module):
    Engine.install(host, answers={"health -g 0 -s": [0, "Health monitor systems set successfully."]})
    assert "did not set the health watches" in run_module(host, "dcgm_setup", shipped=SHIPPED)["msg"]


def test_a_v100_under_driver_r580_gets_the_build_for_cuda_12(host, run_module):
    host.configure_gpu(0, architecture=5)
    found = run_module(host, "dcgm_setup", state="checked", exporter="none")
    assert found["packages"] == ["datacenter-gpu-manager-4-cuda12", "datacenter-gpu-manager-4-proprietary"]


def test_groups_follow_a_module(host, engine, run_module):
    assert run_module(host, "mig_layout", layout={"1g": 2})["warnings"] == []
    slices = {(0, instance["start"]) for instance in host.gpus()[0]["instances"]}
    assert engine.groups() == [("slices", slices), ("small", slices)]


def test_groups_follow_a_change_for_which_dcgm_was_stopped(host, engine, run_module, enter_host):
    (host.root / "var/lib/slicewise/boot/dcgm.pyz").write_bytes(BootProgram("dcgm").zipped())
    run_module(host, "dcgm_service", state="stopped")
    engine.configure(running=False)
    assert run_module(host, "mig_layout", layout="all-7g")["warnings"] == []
    engine.configure(running=True)
    engine.restart()
    assert run_module(host, "dcgm_service", state="restored")["warnings"] == []
    enter_host(host)
    assert (engine.groups()[0], engine.read()["watched"], followers.lagging_in_words()) == (
        ("slices", {(0, 0)}),
        True,
        [],
    )


def test_groups_catch_up_after_a_killed_run(host, engine, run_module, enter_host):
    host.inject("kill_after", 2)
    assert run_module(host, "mig_layout", layout="all-7g")["failed"]
    enter_host(host)
    engine.restart()
    assert followers.lagging_in_words() == ["DCGM's groups and exporter behind the devices"]
    followers.catch_up(renewals(Exclusion()))
    slices = {(0, instance["start"]) for instance in host.gpus()[0]["instances"] if instance["compute"]}
    assert (engine.groups()[0], followers.lagging_in_words()) == (("slices", slices), [])


def test_a_dcgm_that_fails_costs_no_layout_and_is_tried_again(host, engine, run_module, enter_host):
    systemctl = host.bin / "systemctl"
    systemctl.rename(host.bin / "away")
    result = run_module(host, "mig_layout", layout="all-7g")
    assert (result["failed"], host.layout(0)) == (False, ["7g.80gb@0"])
    assert "did not follow" in result["warnings"][0]
    (host.bin / "away").rename(systemctl)
    run_module(host, "dcgm_refresh")
    enter_host(host)
    assert (engine.groups()[0], followers.lagging_in_words()) == (("slices", {(0, 0)}), [])
