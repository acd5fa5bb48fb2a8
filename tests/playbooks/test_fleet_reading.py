"""The report reads what its own tasks registered, and evaluates no other variable of a host."""

import json


def test_templates_in_variables_and_in_results_do_not_break_the_report(fleet, make_host):
    settings = {"mig_services": [], "mig_persist": False, "unrelated": "{{ not_defined }}"}
    good = fleet.add("good", make_host("a30"), mig_layout="all-4g.24gb", **settings)
    good.seed(0, "4g@0")
    good.start_job(0, start=0, name="{{ 6 * 7 }}")
    fleet.add("misspelt", make_host("a30"), mig_layout="{{ not_defined }}", **settings)

    run = fleet.play("slicewise.gpu.report")

    assert run.returncode == 0, run.output
    folder = fleet.folder / "gpu-report"
    hosts = json.loads((folder / "report.json").read_text())["hosts"]
    assert {host["name"]: host["status"] for host in hosts} == {"good": "converged", "misspelt": "invalid"}
    assert "{{ 6 * 7 }}" in (folder / "devices.csv").read_text()
