"""The advise playbook on simulated hosts, with a file of jobs."""

import json
import shutil

import yaml
from gpusim import files

ADVISE = "slicewise.gpu.advise"
HEADER = "job,user,submit,start,end,gpus,gpu_memory_mib,gpu_utilization,queue\n"
PROGRESS = {"ANSIBLE_STDOUT_CALLBACK": "slicewise.gpu.progress"}
USER = "<b>{{ 6 * 7 }}"


def small_jobs(count):
    """Jobs of an hour that come twice as fast as two GPUs end them."""
    for number in range(count):
        submit, start = 1_800_000_000 + 900 * number, 1_800_000_000 + 1800 * number
        yield f"{number},{USER},{submit},{start},{start + 3600},1,{'5000,5' if number else ','},main\n"


def test_it_advises_from_a_file_and_takes_that_back_when_there_is_no_history(fleet, make_host, unreachable):
    fleet.add("down", make_host("a30")).set_driver("mismatched")
    node = fleet.add("node", make_host("a30", "a30"))
    fleet.add("server", make_host("a30"), **unreachable)
    (fleet.folder / "groups.ini").write_text("[monitoring]\nserver\n")
    (fleet.folder / "jobs.csv").write_text(HEADER + "".join(small_jobs(80)))
    folder = fleet.folder / "gpu-advice"

    arguments = ("-i", str(fleet.folder / "groups.ini"), "--limit", "node")
    run = fleet.play(ADVISE, *arguments, env=PROGRESS, gpu_advise_jobs=" jobs.csv", gpu_advise_dir="")

    assert run.returncode == 0, run.output
    assert not node.journal() and not any(counts["changed"] for counts in run.recap.values())
    data = json.loads((folder / "advice.json").read_text())
    assert (data["version"], data["history"]["hosts"], data["usage"]["unknown_jobs"]) == (1, ["node"], 1)
    assert [(row["name"], row["given"], row["used"]) for row in data["usage"]["by_user"]] == [(USER, 80, 3.95)]
    assert all(line in run.output for line in data["summary"])
    assert "server unreachable: " in run.output and "node unreachable" not in run.output
    assert "Prometheus could not be read on server" in run.output and "not read: queue." in run.output
    assert USER not in (folder / "index.html").read_text()
    assert list(yaml.safe_load((folder / "layouts.yml").read_text())["gpu_advice"]["hosts"]) == ["node"]

    run = fleet.play(ADVISE, "--limit", "node,down", gpu_advise_jobs="jobs.csv")

    assert run.returncode == 0 and "any gain is in doubt" in run.output and "broken: down." in run.output, run.output
    assert "mig_layout" not in (folder / "layouts.yml").read_text()

    run = fleet.play(ADVISE, "--limit", "node")

    assert run.returncode == 0, run.output
    assert "Leave the fleet as it is" in run.output and "playbook monitoring" in run.output
    assert "mig_layout" not in (folder / "layouts.yml").read_text()


def test_a_node_is_asked_for_the_jobs_when_the_controller_is_unreachable(fleet, make_host, unreachable):
    node = fleet.add("node", make_host("a30"), gpu_slurm=True, slurm_gres_node_name="node")
    fleet.add("head", make_host("a30"), **unreachable)
    shown = "NodeName=node CPUTot=8 Gres=gpu:1 RealMemory=9000 State=IDLE"
    files.write_script(node.bin / "scontrol", f"#!/bin/sh\necho {shown}\n")
    (node.bin / "env").symlink_to(shutil.which("env"))

    run = fleet.play(ADVISE, "--limit", "node", slurm_gres_controller="head")

    assert run.returncode == 0 and "Slurm keeps no accounting" in run.output, run.output
    assert (fleet.folder / "gpu-advice" / "advice.json").exists()
