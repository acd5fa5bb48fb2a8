"""Every AWX template, launched through ansible-runner with survey answers as AWX passes them."""

import json
import socket

import pytest
import yaml
from amdsim import AmdHost, mi300x
from awx_jobs import USER, Awx, sync_project
from dcgmsim.engine import Engine

WITHOUT_SYSTEMD = {
    "mig_persist": False,
    "mig_services": [],
    "amd_partition_persist": False,
    "amd_partition_services": [],
}


@pytest.fixture(scope="module")
def synced(tmp_path_factory):
    return sync_project(tmp_path_factory.mktemp("awx"))


@pytest.fixture
def awx(synced, fleet):
    return Awx(synced, fleet)


@pytest.fixture
def add_node(fleet, make_host):
    def add(name, models=("a100-80gb",), **variables):
        return fleet.add(name, make_host(*models), **WITHOUT_SYSTEMD, **variables)

    return add


def profiles(host):
    return sorted(instance.partition("@")[0] for instance in host.layout(0))


def test_the_workflow_applies_only_what_was_planned(awx, fleet, add_node):
    kept = add_node("kept", mig_layout={"3g": 1, "4g": 1})
    edited = add_node("edited", mig_layout="all-3g.40gb")
    dropped = add_node("dropped", mig_layout="all-3g.40gb")
    broken = add_node("broken", mig_layout="all-3g.40gb")
    broken.set_driver("not_loaded")
    amd = AmdHost.inside(add_node("amd", models=(), amd_partition_layout="DPX"), [mi300x()])
    steps = awx.workflow("GPU rollout")

    plan = next(steps)
    assert plan.status == "successful", plan.output
    assert plan.artifacts["gpu_summary"]["differs"] == ["kept", "edited", "dropped", "amd"]
    assert kept.journal() == []

    assert next(steps) is None
    fleet.variables["kept"]["mig_layout"] = {"4g": 1, "3g": 1}
    fleet.variables["edited"]["mig_layout"] = "all-1g.10gb"
    fleet.variables["amd"]["amd_partition_layout"] = "CPX"
    del fleet.variables["dropped"]["mig_layout"]
    broken.set_driver("ready")
    added = add_node("added", mig_layout="all-3g.40gb")

    apply = next(steps)
    summary = apply.artifacts["gpu_summary"]
    assert apply.status == "failed"
    assert profiles(kept) == ["3g.40gb", "4g.40gb"]
    assert edited.journal() == dropped.journal() == broken.journal() == added.journal() == amd.journal == []
    assert (summary["changed"], summary["failed"]) == (["kept"], ["edited", "dropped", "broken", "amd", "added"])
    assert all(
        "no longer the one that was planned" in summary["reasons"][name] for name in ("edited", "dropped", "amd")
    )
    assert all("does not cover this host" in summary["reasons"][name] for name in ("broken", "added"))


def test_the_workflows_answers_reach_plan_and_apply(awx, add_node):
    chosen, other = (add_node(name, mig_layout="all-7g.80gb", gpu_fail_on_drift=True) for name in ("chosen", "other"))
    indented = "  - gpus: [0]\r\n    instances: {2g: 2}\r\n"

    plan, _approval, apply = awx.workflow("GPU rollout", gpu_hosts=" chosen ", gpu_survey_layout=indented)

    assert apply.status == "successful", apply.output
    assert list(plan.artifacts["gpu_plan_digests"]) == ["chosen"]
    assert profiles(chosen) == ["2g.20gb"] * 2
    assert other.journal() == []


def test_a_plan_of_no_host_approves_none(awx, add_node):
    add_node("other")
    steps = awx.workflow("GPU rollout", gpu_hosts="late")
    assert next(steps).artifacts == {}
    late = add_node("late", mig_layout="all-3g.40gb")

    _approval, apply = steps

    assert apply.artifacts["gpu_summary"]["failed"] == ["late"]
    assert late.journal() == []


def test_digests_that_are_no_mapping_stop_the_run(fleet, add_node):
    node = add_node("node", mig_layout="all-3g.40gb")

    run = fleet.play("slicewise.gpu.apply", gpu_plan_digests="")

    assert run.returncode != 0
    assert "must be the mapping that plan published" in run.output
    assert node.journal() == []


def test_blank_answers_leave_the_inventory_in_force(awx, add_node):
    # A rollback or capacity file sets mig_layout_override in inventory.
    variables = {"mig_layout": "all-7g.80gb", "mig_layout_override": {"3g": 2}, "mig_on_busy": "skip"}
    nodes = [add_node(name, ["a100-80gb"] * 2, gpu_serial=2, **variables) for name in "ab"]
    for node in nodes:
        node.seed(1, "7g@0")
        node.start_job(1, start=0)

    job = awx.launch("GPU apply", gpu_hosts="  ", gpu_survey_layout=" \n", gpu_survey_serial=" ")

    assert [profiles(node) for node in nodes] == [["3g.40gb"] * 2] * 2, job.output
    assert job.output.count("PLAY [Change the hosts that differ]") == 1


def test_answers_win_over_the_inventory(awx, add_node):
    node = add_node("node", ["a100-80gb"] * 2, mig_layout="all-7g.80gb", mig_on_busy="fail", amd_partition_layout="DPX")
    amd = AmdHost.inside(node, [mi300x()])
    node.seed(1, "7g@0")
    node.start_job(1, start=0)

    job = awx.launch(
        "GPU apply",
        gpu_survey_layout="{3g: 2}\n",
        gpu_survey_amd_mode="CPX",
        gpu_survey_on_busy="skip",
        gpu_survey_serial=" 1, 50% ",
    )

    assert profiles(node) == ["3g.40gb"] * 2, job.output
    assert amd.modes == ["CPX"]


def test_an_answer_of_false_forbids_the_reboot_that_inventory_allows(awx, add_node):
    node = add_node("node", mig_layout="all-3g.40gb", mig_allow_reboot=True)
    node.configure_gpu(0, reset="required")

    job = awx.launch("GPU apply", gpu_survey_allow_reboot="false")

    assert "mig_allow_reboot" in job.artifacts["gpu_summary"]["reasons"]["node"], job.output
    assert node.layout(0) is None


def test_plan_fails_on_drift_when_asked(awx, add_node):
    node = add_node("node", mig_layout="all-3g.40gb")

    job = awx.launch("GPU plan", gpu_survey_fail_on_drift="true")

    assert (job.status, job.artifacts["gpu_summary"]["differs"]) == ("failed", ["node"])
    assert node.journal() == []


def test_teardown_takes_only_the_named_hosts_and_so_does_its_rollback(awx, fleet, add_node):
    named, other = add_node("named"), add_node("other", mig_layout="all-7g")
    for node in (named, other):
        node.seed(0, "3g@0")

    assert awx.launch("GPU teardown", gpu_hosts=" ").status == "failed"
    assert named.journal() == []
    job = awx.launch("GPU teardown", gpu_hosts="named ")

    assert job.status == "successful", job.output
    assert (named.layout(0), other.journal()) == (None, [])
    assert list(job.artifacts["gpu_previous_layouts"]) == ["named"]

    fleet.variables["named"].update(gpu_settings={"power_limit_w": 250}, gpu_settings_persist=False)
    back = awx.launch("GPU rollback", gpu_survey_artifacts=yaml.safe_dump(job.artifacts).replace("\n", "\r\n"))

    assert back.status == "successful", back.output
    assert (named.layout(0), other.journal()) == (["3g.40gb@0"], [])
    assert named.settings()[0]["power_limit_w"] == 400


def test_a_run_is_undone_by_its_id_and_the_report_says_who_did_that(awx, add_node, tmp_path):
    node = add_node("node", mig_layout="all-7g", gpu_report_keep_dir=str(tmp_path / "kept"))
    node.seed(0, "3g@0")
    run = awx.launch("GPU apply").artifacts["gpu_run"]
    assert node.layout(0) == ["7g.80gb@0"]

    back = awx.launch("GPU rollback", gpu_survey_run=f" {run} ")
    awx.launch("GPU report", gpu_survey_report_host="node")

    assert (back.status, node.layout(0)) == ("successful", ["3g.40gb@0"]), back.output
    change = json.loads((tmp_path / "kept/report.json").read_text())["hosts"][0]["last_change"]
    assert (change["run"], change["playbook"], change["user"]) == (back.artifacts["gpu_run"], "rollback", USER)


def test_the_files_of_a_job_outlast_it(awx, add_node, run_module, tmp_path):
    node = add_node("node", gpu_report_keep_dir=str(tmp_path / "kept"))
    node.seed(0, "3g@0", "3g@4")
    Engine.install(node)

    adopted = awx.launch("GPU adopt")
    planned = awx.launch("GPU capacity", gpu_survey_demand="  1g: 2\r\n")
    sampled = awx.launch("GPU metrics", gpu_survey_samples=" 1", gpu_survey_report_host="node")
    advised = awx.launch("GPU advise", gpu_survey_days=" 7", gpu_survey_report_host="node")
    tested = awx.launch("GPU selftest", gpu_hosts="node", gpu_survey_gpu=" 0")

    assert json.loads(tested.artifacts["gpu_file"])["outcome"] == "passed", tested.output
    assert run_module(node, "gpu_facts")["ansible_facts"]["gpus"][0]["serial"] not in tested.artifacts["gpu_file"]
    assert "mig_layout: all-3g.40gb" in adopted.artifacts["gpu_file"], adopted.output
    assert "1g.10gb" in planned.artifacts["gpu_file"], planned.output
    assert node.uuid(0, 4) in (tmp_path / "kept/gpu-metrics.csv").read_text(), sampled.output
    assert (tmp_path / "kept/gpu-advice/layouts.yml").read_text() == advised.artifacts["gpu_file"], advised.output


def test_the_report_is_published_and_kept(awx, fleet, add_node, make_host, tmp_path):
    fleet.add("web", make_host(), gpu_report_keep_dir=str(tmp_path / "kept"))
    add_node("node", gpu_report_dir="reports/today").seed(0, "3g@0", "3g@4")

    job = awx.launch("GPU report", gpu_hosts="node", gpu_survey_report_host=" web ")

    assert job.status == "successful", job.output
    assert "3g.40gb" in json.dumps(job.artifacts["gpu_report"])
    assert sorted(path.suffix for path in (tmp_path / "kept").iterdir()) == [".csv", ".html", ".json"]


def test_monitoring_publishes_its_targets(awx, fleet, make_host, tmp_path):
    # An AMD host, since an NVIDIA one would have packages installed on it.
    with socket.create_server(("127.0.0.1", 0)) as exporter:
        port = exporter.getsockname()[1]
        node = fleet.add("node", make_host(), monitoring_amd_exporter_port=port, monitoring_address="127.0.0.1")
        AmdHost.inside(node, [mi300x()])
        fleet.add("server", make_host(), monitoring_stack=False, monitoring_dir=str(tmp_path / "files"))
        awx.groups["monitoring"] = ["server"]

        job = awx.launch("GPU monitoring", gpu_hosts=" ", gpu_survey_grafana_password="open sesame")

    assert job.status == "successful", job.output
    [target] = job.artifacts["gpu_monitoring_targets"]["server"]
    assert (target["host"], target["address"]) == ("node", f"127.0.0.1:{port}")
    assert "open sesame" not in json.dumps(job.events)


def test_rebalance_publishes_the_jobs_that_it_cannot_serve(awx, add_node):
    add_node("node", mig_layout={"on_demand": ["1g"]}, mig_waiting={"3g": 2})
    job = awx.launch("GPU rebalance", gpu_hosts=" ")
    assert job.status == "successful", job.output
    assert list(job.artifacts["gpu_rebalance"]["unserved"].values()) == [["mig_waiting 3g (2 times)"]]
