"""What the monitoring playbook and role do short of the stack, which the system tests cover."""

import json
import os

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.monitoring.files import update
from dcgmsim.engine import Engine
from gpusim import files


def role(name, **options):
    return {"ansible.builtin.include_role": {"name": f"slicewise.gpu.{name}", **options}}


def expected_slices(folder):
    (group,) = json.loads((folder / "prometheus/rules/layout.yml").read_text())["groups"]
    return [(rule["labels"]["host"], rule["expr"]) for rule in group["rules"]]


def test_a_site_with_its_own_prometheus_gets_just_the_files(fleet, make_host, install_systemd, tmp_path):
    # The layout is not on the GPU, as after a boot that lost it.
    fleet.add("lost", make_host("a100-80gb"), mig_layout={"1g": 7}, ansible_host="192.0.2.7", dcgm_exporter_port=9500)
    install_systemd(fleet.hosts["lost"])
    fleet.add("broken", make_host("a100-80gb"), monitoring_address="broken.test").set_driver("mismatched")
    fleet.add("server", make_host()).set_driver("absent")
    folder = tmp_path / "files"
    tasks = [role("monitoring", tasks_from="read"), {**role("monitoring"), "when": "inventory_hostname == 'server'"}]

    run = fleet.play(tasks, monitoring_stack="false", monitoring_dir=str(folder))

    assert [host for host, counts in run.recap.items() if counts["failed"]] == ["broken"], run.output
    assert "Clock skew" not in run.output
    assert sorted(path.name for path in folder.rglob("*.*")) == [
        *("alerts.yml", "gpu.json", "hosts.json", "layout.yml", "recording.yml", "targets.json")
    ]
    assert json.loads((folder / "prometheus/targets.json").read_text()) == [
        {"targets": ["broken.test:9400"], "labels": {"host": "broken", "gpu_vendor": "nvidia"}},
        {"targets": ["192.0.2.7:9500"], "labels": {"host": "lost", "gpu_vendor": "nvidia"}},
    ]
    assert expected_slices(folder) == [("lost", "vector(7)")]


def test_a_refresh_expects_the_slices_of_the_layout_and_not_those_found(fleet, host, install_systemd, tmp_path):
    """The rollout also refreshes a host that failed to reach its layout, whose alert must go on."""
    layout = [{"instances": [{"profile": "1g", "count": 6}, {"profile": "1g", "compute": []}]}]
    fleet.add("short", host, mig_layout=layout).seed(0, "3g@4")
    install_systemd(host).add("nvidia-dcgm")
    Engine.install(host)
    folder = tmp_path / "files"
    update({"path": folder, "hosts": [{"name": "short", "slices": {"0": 2}}], "keep": ["short"]}, check_mode=False)
    tasks = [{"slicewise.gpu.dcgm_setup": None}, role("dcgm", tasks_from="sync")]

    run = fleet.play(tasks, monitoring_group="all", monitoring_stack=False, monitoring_dir=str(folder))

    assert run.returncode == 0, run.output
    assert expected_slices(folder) == [("short", "vector(6)")]  # An exporter may not show the one without a slice.


def test_a_wrong_clock_is_warned_of(fleet, make_host):
    fleet.add("right", make_host(), search_path=os.defpath)
    wrong = make_host()
    fleet.add("wrong", wrong, search_path=str(wrong.bin))
    files.write_script(wrong.bin / "date", f'#!/bin/sh\nPATH={os.defpath} exec date --date="-1 hour" "$@"\n')
    run = fleet.play([{"slicewise.gpu.clock_info": None, "environment": {"PATH": "{{ search_path }}"}}])
    assert run.returncode == 0, run.output
    assert run.output.count("Clock skew") == 1
    assert "Clock skew: wrong is 3" in run.output
    assert "seconds behind" in run.output


@pytest.mark.parametrize(
    ("group", "message"), [("all", "Set monitoring_grafana_password"), ("monitoring", "in the inventory group")]
)
def test_the_playbook_stops_before_it_touches_a_host(fleet, host, group, message):
    fleet.add("node1", host)
    run = fleet.play("slicewise.gpu.monitoring", monitoring_group=group)
    assert run.returncode != 0
    assert message in run.output
    assert "Find the GPUs" not in run.output


def test_a_limit_must_include_a_server(fleet, make_host, tmp_path):
    for name in ("node1", "head"):
        fleet.add(name, make_host()).set_driver("absent")
    (tmp_path / "servers").write_text("[monitoring]\nhead\n")
    variables = {"monitoring_stack": False, "monitoring_dir": str(tmp_path / "files")}

    def play(limit):
        return fleet.play("slicewise.gpu.monitoring", "-i", str(tmp_path / "servers"), "--limit", limit, **variables)

    refused = play("node1")
    assert refused.returncode == 2 and "Add head to --limit" in refused.output
    assert "Find the GPUs" not in refused.output
    allowed = play("node1,head")
    assert (tmp_path / "files/prometheus/targets.json").exists(), allowed.output
