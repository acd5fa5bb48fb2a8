"""Launches the shipped templates as AWX does: from a synced project, through ansible-runner."""

import itertools
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import ansible_runner
import yaml
from source_tree import PROJECT, copy_source

TEMPLATES_FILE = PROJECT / "extensions/awx/templates.yml"
DEFINITIONS = yaml.safe_load(TEMPLATES_FILE.read_text())
TEMPLATE_KINDS = ("job_templates", "workflow_job_templates")
TEMPLATES = {template["name"]: template for kind in TEMPLATE_KINDS for template in DEFINITIONS[kind]}
# The setting that docs/awx.md asks for.
GALAXY_TASK_ENV = {"ANSIBLE_COLLECTIONS_PATH": "$ANSIBLE_COLLECTIONS_PATHS"}
USER = "operator"
PROGRAMS = Path(sys.executable).parent


class Job(NamedTuple):
    status: str
    artifacts: dict
    output: str
    events: list


class _UnsafeDumper(yaml.SafeDumper):
    """AWX marks every string of a job's extra vars, keys included, as never to be templated."""


_UnsafeDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


def questions(name):
    return TEMPLATES[name]["related"]["survey_spec"]["spec"]


def survey_variables(name, answers):
    """The survey's defaults under the answers, which must be ones that it would accept."""
    spec = {question["variable"]: question for question in questions(name)}
    for variable, answer in answers.items():
        assert isinstance(answer, str)
        assert answer in spec[variable].get("choices", [answer])
    return {variable: question["default"] for variable, question in spec.items() if "default" in question} | answers


def sync_project(folder):
    """A sync names the collections' folder only by the plural variable, which ansible-core 2.19 has dropped."""
    copy_source(folder / "project")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    places = {"ANSIBLE_COLLECTIONS_PATHS": str(folder / "collections"), "ANSIBLE_HOME": str(folder / "home")}
    subprocess.run(
        [PROGRAMS / "ansible-galaxy", "collection", "install", "-r", "collections/requirements.yml"],
        cwd=folder / "project",
        env={**inherited, **GALAXY_TASK_ENV, **places},
        stdin=subprocess.DEVNULL,
        check=True,
    )
    return folder


class Awx:
    def __init__(self, synced, fleet):
        self.groups = {}
        self._synced = synced
        self._fleet = fleet
        self._numbers = itertools.count(1)

    def launch(self, name, /, **answers):
        return self._run(name, survey_variables(name, answers))

    def workflow(self, name, /, **answers):
        """Yield the job of each node, or None at the approval, so that a test can act in between."""
        workflow = TEMPLATES[name]
        variables = yaml.safe_load(workflow["extra_vars"]) | survey_variables(name, answers)
        nodes = {node["identifier"]: node for node in workflow["related"]["workflow_nodes"]}
        children = {
            identifier: [child["identifier"] for child in node.get("related", {}).get("success_nodes", [])]
            for identifier, node in nodes.items()
        }
        following, artifacts = list(set(nodes).difference(*children.values())), {}
        while following:
            [identifier] = following
            template = nodes[identifier].get("unified_job_template", {}).get("name")
            job = template and self._run(template, survey_variables(template, {}) | artifacts | variables)
            yield job
            if job and job.status != "successful":
                return
            artifacts |= job.artifacts if job else {}
            following = children[identifier]

    def _run(self, name, variables):
        template = TEMPLATES[name]
        folder = self._fleet.folder / f"job{next(self._numbers)}"
        folder.mkdir()
        (folder / "variables.yml").write_text(yaml.dump(variables | {"awx_user_name": USER}, Dumper=_UnsafeDumper))
        groups = {group: {"hosts": dict.fromkeys(hosts)} for group, hosts in self.groups.items()}
        (folder / "groups.yml").write_text(yaml.safe_dump({"all": {"children": groups}}))
        flags = [flag for flag, key in (("--become", "become_enabled"), ("--diff", "diff_mode")) if template.get(key)]
        runner = ansible_runner.run(
            private_data_dir=str(folder),
            project_dir=str(self._synced / "project"),
            playbook=template["playbook"],
            inventory=[str(self._fleet.inventory()), str(folder / "groups.yml")],
            cmdline=" ".join([*flags, "-e", f"@{folder}/variables.yml"]),
            envvars={
                **self._fleet.environment(),
                "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
                # A job gets both spellings.
                "ANSIBLE_COLLECTIONS_PATH": str(self._synced / "collections"),
                "ANSIBLE_COLLECTIONS_PATHS": str(self._synced / "collections"),
                "ANSIBLE_NOCOLOR": "1",
            },
            suppress_env_files=True,
            timeout=600,
            quiet=True,
        )
        events = list(runner.events)
        [stats] = [event["event_data"] for event in events if event["event"] == "playbook_on_stats"] or [{}]
        with runner.stdout as output:
            return Job(runner.status, stats.get("artifact_data", {}), output.read(), events)
