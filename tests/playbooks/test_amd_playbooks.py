"""AMD hosts under the real playbooks and the role."""

import json
import re

import pytest
import yaml
from amdsim import AmdHost, mi300x, vega

UNIT = "etc/systemd/system/slicewise-amd.service"
ROLE = [{"ansible.builtin.include_role": {"name": "slicewise.gpu.amd_partition"}}]
KILLED = {"slicewise.gpu.dcgm_service": {"state": "stopped", "units": ["amd-metrics-exporter"]}}


@pytest.fixture
def add(fleet, make_host, install_systemd):
    def add_host(name, gpus, nvidia=(), **variables):
        machine = make_host(*nvidia)
        if not nvidia:
            machine.set_driver("absent")
        host = AmdHost.inside(machine, gpus)
        host.machine, host.systemd = machine, install_systemd(machine)
        host.systemd.add("amd-metrics-exporter")
        host.systemd.add("gpuagent", active=False)
        fleet.add(name, machine, **variables)
        return host

    return add_host


def test_a_mixed_fleet_goes_through_plan_apply_and_teardown(fleet, add, tmp_path):
    layouts = {"mig_layout": {"3g": 2}, "amd_partition_layout": "DPX"}
    mixed = add("mixed", [mi300x(), mi300x()], nvidia=["a100-80gb"], **layouts)
    radeon = add("radeon", [vega()] * 4, **layouts)
    bare = add("bare", [], **layouts)

    planned = fleet.play("slicewise.gpu.plan", gpu_fail_on_drift=True, gpu_plan_file="plan.json")
    assert [name for name, counts in planned.recap.items() if counts["failed"]] == ["mixed"], planned.output
    assert "AMD GPU 0, 1: SPX to DPX" in planned.output
    totals = json.loads((tmp_path / "plan.json").read_text())["totals"]
    assert {row["profile"]: (row["before"], row["after"]) for row in totals} == {
        "3g.40gb": (0, 2),
        "whole NVIDIA A100-SXM4-80GB": (1, 0),
        "dpx": (0, 4),
        "whole AMD GPU": (6, 4),
    }
    assert (mixed.journal, mixed.systemd.changes()) == ([], [])

    applied = fleet.play("slicewise.gpu.apply", gpu_rollback_file=str(tmp_path / "back.yml"))
    assert applied.returncode == 0, applied.output
    assert (mixed.device_counts, len(mixed.machine.layout(0))) == ([2, 2], 2)
    assert [change for change in mixed.systemd.changes() if change != "daemon-reload"] == [
        "stop amd-metrics-exporter.service",
        "start amd-metrics-exporter.service",
    ]
    assert (mixed.root / UNIT).exists()
    previous = yaml.safe_load((tmp_path / "back.yml").read_text())["all"]["hosts"]["mixed"]
    assert previous["amd_partition_override"] == [
        {"gpus": [one], "compute": "SPX"} for one in ("0000:1b:00.0", "0000:3d:00.0")
    ]

    fleet.variables["mixed"].clear()
    torn_down = fleet.play("slicewise.gpu.teardown", gpu_hosts="all")
    assert torn_down.returncode == 0, torn_down.output
    assert (mixed.modes, mixed.machine.layout(0), (mixed.root / UNIT).exists()) == (["SPX", "SPX"], None, False)
    assert radeon.systemd.changes() == bare.systemd.changes() == []


def test_a_failed_amd_switch_takes_back_the_mig_change_on_its_host(fleet, add):
    host = add("mixed", [mi300x()], nvidia=["a100-80gb"], mig_layout={"3g": 2}, amd_partition_layout="DPX")
    host.machine.seed(0, "3g@4", "1g@1")
    found = host.machine.shape()
    host.fail(0, "EIO")

    run = fleet.play("slicewise.gpu.apply")

    assert re.search(r"^mixed failed: .*AMD GPU 0", run.output, re.MULTILINE), run.output
    assert "create_gi" in [write["action"] for write in host.machine.journal()]
    assert (host.modes, host.machine.shape()) == (["SPX"], found)


def test_a_layout_that_is_wrong_on_one_host_stops_every_host(fleet, add):
    good = add("good", [mi300x()], amd_partition_layout="CPX")
    bad = add("bad", [mi300x(compute="CPX", memory="NPS4")], amd_partition_layout="SPX")
    add("blank", [mi300x()], amd_partition_layout=None)

    run = fleet.play("slicewise.gpu.apply")

    assert run.returncode != 0
    assert "Valid modes: QPX, CPX" in run.output
    assert "layout is empty" in run.output
    assert good.journal == bad.journal == []


def test_a_busy_host_is_set_aside_and_the_rest_go_on(fleet, add):
    busy = add("busy", [mi300x()], amd_partition_layout="CPX")
    idle = add("idle", [mi300x()], amd_partition_layout="{gpus: 0, compute: cpx}")
    busy.run_process(77, "train", uses=[(0, 0, 512)])

    run = fleet.play("slicewise.gpu.apply")

    assert (run.recap["busy"]["failed"], run.recap["idle"]["failed"]) == (1, 0), run.output
    assert "process 77 (train)" in run.output
    assert (busy.journal, busy.systemd.changes(), idle.modes) == ([], [], ["CPX"])


def test_the_role_in_check_mode_shows_the_change_past_a_running_exporter(fleet, add):
    host = add("node", [mi300x()], amd_partition_layout="CPX")
    host.run_process(300, "server", unit="amd-metrics-exporter.service")

    run = fleet.play(ROLE, "--check", "--diff")

    assert run.returncode == 0, run.output
    assert "+AMD GPU 0 (0000:1b:00.0): CPX, 8 devices" in run.output
    assert (host.journal, host.systemd.changes(), (host.root / UNIT).exists()) == ([], [], False)


def test_the_role_restores_what_a_killed_run_left_and_can_drop_persistence(fleet, add):
    host = add("node", [mi300x(compute="CPX")], amd_partition_layout="CPX")

    run = fleet.play([*ROLE, KILLED], amd_partition_persist="y")
    assert ((host.root / UNIT).exists(), host.systemd.active()) == (True, []), run.output

    run = fleet.play(ROLE, amd_partition_persist="false")
    assert ((host.root / UNIT).exists(), host.systemd.active()) == (False, ["amd-metrics-exporter.service"]), run.output
    assert host.journal == []


def test_a_refused_host_still_gets_back_what_a_killed_run_stopped(fleet, add):
    add("misspelt", [mi300x()], amd_partition_layout="{{ wanted_mdoe }}")
    busy = add("busy", [mi300x()], amd_partition_layout="CPX")
    invalid = add("invalid", [mi300x()], amd_partition_layout="TPX")
    busy.run_process(77, "train", uses=[(0, 0, 512)])

    run = fleet.play([KILLED, *ROLE])

    assert [counts["failed"] for counts in run.recap.values()] == [1, 1, 1], run.output
    assert "'wanted_mdoe' is undefined" in run.output
    assert busy.systemd.active() == invalid.systemd.active() == ["amd-metrics-exporter.service"]
    assert busy.journal == invalid.journal == []


def test_the_module_takes_a_layout_as_text(fleet, add):
    host = add("node", [mi300x(), mi300x()])
    run = fleet.play([{"slicewise.gpu.amd_partition": {"layout": "[{gpus: 1, compute: dpx}]"}}])
    assert host.modes == ["SPX", "DPX"], run.output
