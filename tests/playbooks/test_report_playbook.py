"""The report playbook on simulated hosts."""

import csv
import json
import shutil

from amdsim import AmdHost, mi300x

SETTINGS = {"mig_services": [], "mig_persist": False, "amd_partition_persist": False}


def wanted(gpu):
    return gpu["wanted"] and [f"{part['profile']}@{part['start']}" for part in gpu["wanted"]["instances"] or ()]


def test_the_report_shows_every_kind_of_host_and_changes_none(fleet, make_host):
    drifts = make_host("a100-80gb", "a100-80gb", "a100-80gb", "l40s")
    drifts.seed(0, "3g@0", "3g@4")
    drifts.seed(1, "1g@0")
    drifts.start_job(1, start=0, name="=1+1 {{ x }}<b>")
    drifts.seed(2, "7g@0")
    fleet.add("drifts", drifts, mig_layout={"3g": 2}, mig_protect=[drifts.uuid(2)], **SETTINGS)
    mixed = fleet.add("mixed", make_host("a30"), amd_partition_layout="QPX", mig_layout="all-disabled", **SETTINGS)
    amd = AmdHost.inside(mixed, [mi300x(compute="CPX")])
    amd.run_process(900, uses=[(0, 3, 512)])
    fleet.add("wrong", make_host("a30"), mig_layout={"7g": 1}, **SETTINGS)
    fleet.add("broken", make_host("a30")).set_driver("mismatched")
    fleet.add("bare", make_host(), mig_layout="all-1g", **SETTINGS).set_driver("absent")
    fleet.add("dead", make_host("a30"), **SETTINGS).configure_gpu(0, lost=True)
    fleet.add("forgotten", make_host("l40s"))
    tuned = make_host("a100-80gb", "a100-80gb")
    tuned.seed(0, "7g@0")
    fleet.add(
        "tuned",
        tuned,
        mig_layout=[{"gpus": [0], "instances": [{"profile": "7g", "name": "chat"}]}],
        gpu_settings={"persistence": True, "power_limit_w": 300, "ecc": False},
        gpu_settings_persist=False,
        gpu_exclude=[1],
        **SETTINGS,
    )
    # An ssh that fails as a real one does, without any network.
    ssh = fleet.folder / "ssh"
    ssh.write_text(f"#!{shutil.which('sh')}\necho 'No route to host' >&2\nexit 255\n")
    ssh.chmod(0o755)
    fleet.add("away", make_host("a30"), ansible_connection="ssh", ansible_ssh_executable=str(ssh))

    run = fleet.play(
        "slicewise.gpu.report", env={"ANSIBLE_SHOW_CUSTOM_STATS": "true"}, gpu_hosts=" ", gpu_report_dir=""
    )

    assert run.returncode == 0, run.output
    assert not any(host.journal() for host in fleet.hosts.values()) and not amd.journal
    folder = fleet.folder / "gpu-report"
    report = json.loads((folder / "report.json").read_text())
    hosts = {host["name"]: host for host in report["hosts"]}
    assert {name: host["status"] for name, host in hosts.items()} == {
        "away": "unreachable",
        "bare": "converged",
        "broken": "broken",
        "dead": "broken",
        "drifts": "busy",
        "forgotten": "unmanaged",
        "mixed": "busy",
        "tuned": "busy",
        "wrong": "invalid",
    }
    assert "No route to host" in hosts["away"]["summary"] and "has no profile 7g" in hosts["wrong"]["summary"]
    assert {name: host["warnings"] for name, host in hosts.items() if host["warnings"]} == {
        "bare": ["This host has a MIG layout, and neither an NVIDIA card nor the driver. It is passed over."]
    }
    assert [(gpu["pci_address"], gpu["dead"]) for gpu in hosts["dead"]["gpus"]] == [("0000:07:00.0", True)]
    both = ["3g.40gb@0", "3g.40gb@4"]
    assert list(map(wanted, hosts["drifts"]["gpus"])) == [None, both, both, None]
    halves = "create 2 GPU instances (2 x 3g.40gb)"
    assert [(gpu["changes"], gpu["blocked"]) for host in ("drifts", "mixed") for gpu in hosts[host]["gpus"]] == [
        ([], False),
        (["destroy 1 GPU instance (1g.10gb)", halves], True),
        (["destroy 1 GPU instance (7g.80gb)", halves], True),
        ([], False),
        ([], False),
        (["switch from CPX to QPX"], True),
    ]
    quarters = {"mode": "QPX", "instances": [{"profile": "qpx"}] * 4}
    assert [gpu["wanted"] for gpu in hosts["mixed"]["gpus"]] == [None, quarters]
    assert [gpu["changes"] for gpu in hosts["tuned"]["gpus"]] == [
        [
            "give the name chat to a 7g.80gb slice",
            "change power limit from 400 W to 300 W",
            "change ECC from on to off",
            "reboot the host for ECC to take effect",
        ],
        [],
    ]
    assert hosts["tuned"]["notes"] == ["excludes GPU 1"]
    totals = {row["profile"] or row["model"]: row for row in report["totals"]["profiles"]}
    assert totals["3g.40gb"] == {"profile": "3g.40gb", "model": None, "total": 2, "idle": 2, "busy": 0, "room": 1}
    assert (totals["cpx"]["idle"], totals["cpx"]["busy"], totals["NVIDIA A30"]["total"]) == (7, 1, 2)
    assert json.loads(run.output.split("RUN:")[1]) == {"gpu_report": report["totals"]}

    with (folder / "devices.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["host"] for row in rows} == set(hosts)
    (job,) = (row for row in rows if row["uuid"] == drifts.uuid(1, start=0))
    assert (job["state"], job["wanted"]) == ("busy", "2 x 3g.40gb")
    assert job["gpu_processes"].startswith("'=1+1 {{ x }}<b>")
    page = (folder / "index.html").read_text().split("<main>")[1]
    assert "=1+1 {{ x }}&lt;b&gt;" in page and (page.count(">cpx</button>"), page.count(">qpx</span>")) == (8, 4)


def test_check_mode_writes_nothing_and_the_folder_can_be_chosen(fleet, host):
    folder = fleet.folder / "my reports" / "today"
    fleet.add("node", host, gpu_report_dir=str(folder))
    run = fleet.play("slicewise.gpu.report", "--check")
    assert run.returncode == 0 and f"nothing was written to {folder}" in run.output, run.output
    assert not folder.parent.exists()
