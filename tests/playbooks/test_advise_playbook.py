"""The advise playbook on simulated hosts, with a file of jobs."""

import json

import yaml

ADVISE = "slicewise.gpu.advise"
HEADER = "job,user,submit,start,end,gpus,gpu_memory_mib,gpu_utilization\n"
USER = "<b>{{ 6 * 7 }}"


def small_jobs(count):
    """Jobs of an hour that come twice as fast as two GPUs end them."""
    for number in range(count):
        submit, start = 1_800_000_000 + 900 * number, 1_800_000_000 + 1800 * number
        yield f"{number},{USER},{submit},{start},{start + 3600},1,{'5000,5' if number else ','}\n"


def test_it_advises_from_a_file_and_takes_that_back_when_there_is_no_history(fleet, make_host):
    fleet.add("down", make_host("a30")).set_driver("mismatched")
    node = fleet.add("node", make_host("a30", "a30"))
    (fleet.folder / "jobs.csv").write_text(HEADER + "".join(small_jobs(80)))
    folder = fleet.folder / "gpu-advice"

    run = fleet.play(ADVISE, gpu_advise_jobs=" jobs.csv", gpu_advise_dir="")

    assert run.returncode == 0, run.output
    assert not node.journal() and not any(counts["changed"] for counts in run.recap.values())
    data = json.loads((folder / "advice.json").read_text())
    assert (data["version"], data["history"]["hosts"], data["usage"]["unknown_jobs"]) == (1, ["node"], 1)
    assert [(row["name"], row["given"], row["used"]) for row in data["usage"]["by_user"]] == [(USER, 80, 3.95)]
    assert all(line in run.output for line in data["summary"]) and "broken: down." in run.output
    assert USER not in (folder / "index.html").read_text()
    assert list(yaml.safe_load((folder / "layouts.yml").read_text())["gpu_advice"]["hosts"]) == ["node"]

    run = fleet.play(ADVISE, "--limit", "node")

    assert run.returncode == 0, run.output
    assert "Leave the fleet as it is" in run.output and "playbook monitoring" in run.output
    assert "mig_layout" not in (folder / "layouts.yml").read_text()
