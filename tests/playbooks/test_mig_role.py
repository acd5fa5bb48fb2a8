"""The mig role through real ansible-playbook runs, with a stand-in systemctl. A run serves several hosts."""

from pathlib import Path

from mig_checks import counts

ROLE = [{"ansible.builtin.import_role": {"name": "slicewise.gpu.mig"}}]
PARTED_FILE = Path(__file__).parent.parent / "modules/files/mig-parted.yaml"


def test_services_that_hold_gpus_are_stopped_and_only_those_come_back(fleet, make_host, install_systemd):
    dcgm = fleet.add("dcgm", make_host("h200"), mig_layout="all-7g")
    dcgm.seed(0, "3g@0", "3g@4")
    dcgm_units = install_systemd(dcgm)
    dcgm_units.add("nvidia-dcgm", holds=[{"gpu": 0, "start": 4, "ci": 0}])

    daemon = fleet.add("daemon", make_host("a100-80gb"), mig_layout="all-enabled", mig_services=["nvidia-persistenced"])
    daemon_units = install_systemd(daemon)
    daemon_units.add("nvidia-persistenced", holds=[{"gpu": 0, "name": "nvidia-persistenced"}])

    failing = fleet.add("failing", make_host("a100-80gb"), mig_layout="all-7g")
    failing.refuse("nvmlDeviceCreateGpuInstance", 999)
    failing_units = install_systemd(failing)
    failing_units.add("nvsm")
    failing_units.add("nvidia-dcgm", active=False)

    run = fleet.play(ROLE, mig_persist=False)

    assert {name: host["failed"] for name, host in run.recap.items()} == {"dcgm": 0, "daemon": 0, "failing": 1}
    assert [host.layout(0) for host in (dcgm, daemon, failing)] == [["7g.141gb@0"], [], None]
    assert dcgm_units.changes() == ["stop nvidia-dcgm.service", "start nvidia-dcgm.service"]
    assert daemon_units.changes() == ["stop nvidia-persistenced.service", "start nvidia-persistenced.service"]
    assert failing_units.changes() == ["stop nvsm.service", "start nvsm.service"]


def test_ways_to_give_a_layout_and_ways_not_to(fleet, make_host, tmp_path):
    windows_file = tmp_path / "saved on windows.yaml"
    windows_file.write_text(PARTED_FILE.read_text(), encoding="utf-8-sig", newline="\r\n")
    parted = fleet.add(
        "parted", make_host("a30", driver="r470"), mig_parted_file=str(windows_file), mig_parted_label=" Teaching "
    )
    text = fleet.add("text", make_host("a30"), mig_layout="{2g: 1, 1g: max}")
    unset = fleet.add("unset", make_host("a30"))
    null = fleet.add("nothing", make_host("a30"), mig_layout=None)
    for host in (unset, null):
        host.seed(0, "4g@0")

    run = fleet.play(ROLE, mig_services=[], mig_persist=False)

    assert [name for name, host in run.recap.items() if host["failed"]] == ["nothing"], run.output
    assert "Traceback" not in run.output
    assert (counts(parted), counts(text)) == ({"1g.6gb": 4}, {"2g.12gb": 1, "1g.6gb": 2})
    assert unset.journal() == null.journal() == []


def test_check_mode_shows_the_diff_and_touches_nothing(fleet, host, install_systemd):
    fleet.add("node1", host, mig_layout="all-3g")
    systemd = install_systemd(host)
    systemd.add("nvsm")

    run = fleet.play(ROLE, "--check", "--diff")

    assert run.returncode == 0, run.output
    assert run.recap["node1"]["changed"]
    assert "-GPU 0 (NVIDIA A100-SXM4-80GB): MIG off" in run.output
    assert (host.journal(), systemd.changes()) == ([], [])
    assert list((host.root / "var/lib").iterdir()) == list((host.root / "etc").iterdir()) == []


def test_the_action_groups_defaults_serve_every_module_in_it(fleet, host, install_systemd):
    fleet.add("node1", host)
    host.seed(0, "1g@0", "1g@5")
    systemd = install_systemd(host)
    systemd.add("nvsm")
    systemd.add("site-monitor")
    defaults = {"protect": [host.uuid(0, start=5)], "services": ["site-monitor"]}
    modules = {
        "dcgm_service": {"state": "stopped"},
        "gpu_facts": {},
        "mig_mode": {"state": "enabled"},
        "gpu_instance": {"profile": "1g"},
        "compute_instance": {},
        "mig_layout": {"layout": {"3g": 1, "1g": 1}},
    }
    tasks = [{f"slicewise.gpu.{name}": options} for name, options in modules.items()]

    run = fleet.play([{"block": tasks, "module_defaults": {"group/slicewise.gpu.mig": defaults}}])

    assert run.returncode == 0, run.output
    assert (host.layout(0), systemd.active()) == (["3g.40gb@0", "1g.10gb@5"], ["nvsm.service"])
