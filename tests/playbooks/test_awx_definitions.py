"""The AWX definitions and the execution environment, as the real `awx import` and ansible-builder read them."""

import os
import subprocess
import threading

import pytest
import yaml
from awx_api import Api
from awx_jobs import DEFINITIONS, PROGRAMS, TEMPLATE_KINDS, TEMPLATES, TEMPLATES_FILE, questions
from source_tree import PROJECT


@pytest.fixture
def api():
    """A server that has what docs/awx.md tells the operator to create."""
    with Api() as server:
        organization = server.save("organizations", {"name": "Default"})["id"]
        machine = server.save("credential_types", {"name": "Machine", "kind": "ssh"})["id"]
        server.save("projects", {"name": "slicewise.gpu", "organization": organization})
        server.save("inventories", {"name": "GPU fleet", "organization": organization})
        server.save("credentials", {"name": "GPU fleet", "organization": organization, "credential_type": machine})
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def awx_import(api):
    with TEMPLATES_FILE.open() as file:
        subprocess.run(
            [PROGRAMS / "awx", "--conf.host", api.url, "--conf.token", "unused", "import", "-f", "yaml"],
            stdin=file,
            env={"PATH": os.environ["PATH"]},
            check=True,
            timeout=300,
        )


def test_awx_import_sends_every_field_survey_and_credential(api):
    awx_import(api)

    imported = {item["name"]: item for kind in TEMPLATE_KINDS for item in api.all(kind)}
    jobs = ("plan", "apply", "teardown", "report", "monitoring", "rebalance", "rollout")
    jobs += ("rollback", "adopt", "capacity", "advise", "metrics", "selftest", "maintain")
    assert set(imported) == {f"GPU {job}" for job in jobs}
    for name, template in TEMPLATES.items():
        for field in template.keys() - {"natural_key", "related"}:
            if isinstance(template[field], dict):
                assert api.objects[imported[name][field]]["name"] == template[field]["name"]
            else:
                assert imported[name][field] == template[field]
        assert api.posted[imported[name]["id"], "survey_spec"] == [template["related"]["survey_spec"]]
    for template in api.all("job_templates"):
        assert api.attached(template["id"], "credentials") == api.all("credentials")
    # A role on a workflow does not show its jobs. Neither team may launch GPU apply, which no approval binds.
    reading = {("Read", "GPU plan"), ("Read", "GPU apply")}
    assert {
        team["name"]: {(role["name"], role["resource"]) for role in api.attached(team["id"], "roles")}
        for team in api.all("teams")
    } == {
        "GPU operators": {("Execute", "GPU rollout"), *reading},
        "GPU approvers": {("Approve", "GPU rollout"), *reading},
    }


def test_two_imports_leave_one_workflow_of_plan_approval_apply(api):
    awx_import(api)
    awx_import(api)

    assert len(api.all("job_templates")) == len(DEFINITIONS["job_templates"])
    [schedule] = api.all("schedules")
    assert (api.objects[schedule["unified_job_template"]]["name"], schedule["enabled"]) == ("GPU rebalance", False)
    assert "FREQ=MINUTELY" in schedule["rrule"]
    apply, approve, plan = sorted(api.all("workflow_job_template_nodes"), key=lambda node: node["identifier"])
    assert [api.attached(node["id"], "success_nodes") for node in (plan, approve, apply)] == [[approve], [apply], []]
    assert [api.objects[node["unified_job_template"]]["name"] for node in (plan, apply)] == ["GPU plan", "GPU apply"]
    assert api.posted[approve["id"], "create_approval_template"][-1]["timeout"] > 0


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_survey_is_valid_and_shadows_no_inventory_variable(name):
    [play] = yaml.safe_load((PROJECT / "extensions/awx/answers.yml").read_text())
    # gpu_hosts is read by `hosts`, which sees no inventory variables.
    known = {"gpu_hosts", "gpu_survey_report_host", *play["vars"]["_survey_variables"]}
    variables = [question["variable"] for question in questions(name)]

    assert TEMPLATES[name]["survey_enabled"]
    assert len(variables) == len(known.intersection(variables))
    for question in questions(name):
        assert question["type"] in ("text", "textarea", "password", "multiplechoice")
        assert question["question_name"]
        assert isinstance(question["required"], bool)
        if question["type"] == "multiplechoice":
            assert all(isinstance(choice, str) for choice in question["choices"])
            assert question["default"] == question["choices"][0] == "as in inventory"
        else:
            assert question.get("default", "") == ""


def test_every_playbook_has_a_template():
    launched = "".join((PROJECT / template["playbook"]).read_text() for template in DEFINITIONS["job_templates"])
    assert [
        path.stem for path in PROJECT.glob("playbooks/*.yml") if f"slicewise.gpu.{path.stem}\n" not in launched
    ] == []


def test_every_answer_goes_to_a_documented_variable():
    [play] = yaml.safe_load((PROJECT / "extensions/awx/answers.yml").read_text())
    specs = [yaml.safe_load(path.read_text()) for path in PROJECT.glob("roles/*/meta/argument_specs.yml")]
    options = {
        name: option for spec in specs for name, option in spec["argument_specs"]["main"].get("options", {}).items()
    }
    asked = {question["variable"]: question for name in TEMPLATES for question in questions(name)}

    for variable, target in play["vars"]["_survey_variables"].items():
        if "choices" in options[target]:
            assert asked[variable]["choices"][1:] == options[target]["choices"]


def test_ansible_builder_finds_the_controllers_libraries(tmp_path):
    collection = tmp_path / "ansible_collections/slicewise/gpu"
    collection.mkdir(parents=True)
    for name in ("meta", "galaxy.yml", "requirements.txt"):
        (collection / name).symlink_to(PROJECT / name)
    builder, found = PROGRAMS / "ansible-builder", tmp_path / "found.txt"

    subprocess.run([builder, "introspect", tmp_path, "--write-pip", found], check=True)
    definition = PROJECT / "extensions/awx/execution-environment.yml"
    subprocess.run([builder, "create", "--file", definition, "--context", tmp_path / "context"], check=True)

    needed = ["nvidia-ml-py", "highspy", "jmespath", "kubernetes"]
    for listing in (found, tmp_path / "context/_build/requirements.txt"):
        assert [library for library in needed if library not in listing.read_text()] == []
