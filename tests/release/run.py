"""The checks of a release, on the oldest and the newest ansible-core. Name some to run only those."""

import argparse
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from pythons import find_python, setup_lock  # noqa: E402
from released import COMMITS  # noqa: E402
from source_tree import PROJECT, copy_source  # noqa: E402
from stage_pool import CORES, Stage, run_stages  # noqa: E402

BUILD = PROJECT / ".build" / "release"
TESTS = [
    # `make pytest` runs all the module tests, and under .ci/run with the oldest Python of a host.
    *("tests/modules", "--sample-modules"),
    *(f"--ignore=tests/modules/test_{name}.py" for name in ("interleavings", "planner_properties")),
    "tests/release",
    # Templating differs most between versions. These go through every playbook and each kind of plugin.
    "tests/playbooks/test_adopt_playbook.py::test_apply_writes_nothing_to_the_drivers_of_an_adopted_fleet",
    "tests/playbooks/test_amd_playbooks.py::test_a_mixed_fleet_goes_through_plan_apply_and_teardown",
    "tests/playbooks/test_capacity_playbook.py::test_the_filters_take_hostvars",
    "tests/playbooks/test_capacity_playbook.py::test_apply_does_exactly_what_capacity_planned",
    "tests/playbooks/test_going_back.py::test_the_printed_command_undoes_the_run_on_its_gpus_alone",
    "tests/playbooks/test_going_back.py::test_what_a_reboot_for_ecc_has_emptied_stays_on_record_until_it_is_back",
    "tests/playbooks/test_input_as_given.py::test_a_vaulted_layout",
    "tests/playbooks/test_input_as_given.py::test_the_small_modules_can_be_chained_on_a_fresh_gpu",
    "tests/playbooks/test_metrics_playbook.py::test_a_fleet_goes_into_one_file_and_a_failed_host_fails_the_run",
    "tests/playbooks/test_mig_role.py::test_ways_to_give_a_layout_and_ways_not_to",
    "tests/playbooks/test_monitoring_files.py::test_a_site_with_its_own_prometheus_gets_just_the_files",
    "tests/playbooks/test_progress_callback.py::test_a_sites_own_tasks_hide_no_failure_and_show_no_secret",
    "tests/playbooks/test_progress_callback.py::test_a_change_shows_its_wait_its_drawing_and_each_failure_once[apply]",
    "tests/playbooks/test_report_playbook.py::test_the_report_shows_every_kind_of_host_and_changes_none",
    "tests/playbooks/test_rollout.py::test_a_failed_first_batch_stops_the_rest_and_still_sums_up",
    "tests/playbooks/test_awx_jobs.py::test_the_workflows_answers_reach_plan_and_apply",
    "tests/playbooks/test_twin.py::test_a_change_is_rehearsed_and_reaches_nothing_real",
]


class Core(NamedTuple):
    version: str
    python: str
    host_python: str
    pip: str  # The version that its ansible-test bootstraps, which names the file that it looks for.
    tools: tuple = ()

    @property
    def folder(self):
        return BUILD / self.version

    @property
    def programs(self):
        return self.folder / "venv" / "bin"


TEST_TOOLS = ("-r", HERE / "requirements.txt")
OLDEST = Core("2.16.20", python="3.10", host_python="3.8", pip="23.1.2", tools=TEST_TOOLS)
MORE_TOOLS = ("antsibull-docs==2.28.0", "molecule==26.11.0")
NEWEST = Core("2.22.0", python="3.13", host_python="3.13", pip="25.2", tools=(*TEST_TOOLS, *MORE_TOOLS))
# The newest's pylint test installs a library from outside the package index.
FOR_PYLINT = Core("2.21.6", python="3.13", host_python="3.13", pip="25.2")


def run(core, *command, cwd=PROJECT, **variables):
    # ansible-test looks for the host's Python by name, and could find a pyenv shim that does not run.
    path = os.pathsep.join(map(str, (core.programs, python(core.host_python).parent, os.environ["PATH"])))
    environment = {**os.environ, "PATH": path, "PYTHONDONTWRITEBYTECODE": "", **variables}
    subprocess.run(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, check=True)


@functools.cache
def python(version):
    return find_python(version, BUILD)


def install(core):
    wanted = [f"ansible-core=={core.version}", *core.tools]
    with setup_lock(core.folder):
        if not core.programs.exists():
            run(core, python(core.python), "-m", "venv", core.programs.parent)
        # Python compiles what it imports, which is a small part of these packages.
        run(core, core.programs / "pip", "install", "--quiet", "--no-compile", *wanted)


def fresh_copy(core, purpose):
    """The checkout itself will not do: these tools would follow the link in .build back into it."""
    shutil.rmtree(core.folder / purpose, ignore_errors=True)
    copy = copy_source(core.folder / purpose / "ansible_collections" / "slicewise" / "gpu")
    # Or ansible-test would ask the checkout's git, which ignores all of .build.
    run(core, "git", "init", "--quiet", cwd=copy)
    return copy


def sanity(core, *options):
    home = core.folder / "home"
    bootstrap = home / ".ansible" / "test" / "cache" / f"get_pip_{core.pip.replace('.', '_')}.py"
    bootstrap.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(HERE / "pip_bootstrap.py", bootstrap)
    target = f"{core.host_python}@{python(core.host_python)}"
    command = ["ansible-test", "sanity", "--target-python", target, *options]
    run(core, *command, cwd=fresh_copy(core, "sanity"), HOME=str(home))


def docs(core):
    command = ["antsibull-docs", "lint-collection-docs", "--plugin-docs", "--skip-rstcheck", "."]
    run(core, *command, cwd=fresh_copy(core, "docs"))


def tests(core, *options):
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", *options]
    run(core, core.programs / "pytest", *options, *TESTS, GPUSIM_PYTHON=str(python(core.host_python)))


def example(core):
    """Install both from a repository that is then deleted, and use them as a user does."""
    with tempfile.TemporaryDirectory(prefix="slicewise-example-") as name:
        folder = Path(name)
        source, role = copy_source(folder / "source"), folder / "my_role"
        places = {
            "ANSIBLE_COLLECTIONS_PATH": str(folder / "collections"),
            "ANSIBLE_HOME": str(folder / "ansible"),
            "MOLECULE_EPHEMERAL_DIRECTORY": str(folder / "molecule"),
        }
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Release"]):
            run(core, *git, *arguments, cwd=source)
        package = f"git+file://{source}#subdirectory=tests/simulator"
        run(core, "pip", "install", "--quiet", "--force-reinstall", "--no-deps", package, cwd=folder)
        run(core, "ansible-galaxy", "collection", "install", f"git+file://{source}", cwd=folder, **places)
        shutil.copytree(source / "examples" / "inference_node", role)
        shutil.rmtree(source)
        run(core, "molecule", "test", cwd=role, **places)

        report = '{"version": 1, "hosts": [{"name": "head", "status": "converged", "gpus": []}]}'
        (folder / "report.json").write_text(report)
        run(core, "gpusim", "twin", "report.json", "twin", cwd=folder)
        run(core, "ansible", "head", "-i", "twin/inventory.yml", "-m", "slicewise.gpu.gpu_facts", cwd=folder, **places)


CHECKS = {
    "oldest": (tests, OLDEST),
    # What a release leaves on a host does not depend on ansible-core, so one check tries them all.
    "newest": (tests, NEWEST, "-k", f"not ({' or '.join(list(COMMITS)[:-1])})"),
    "sanity": (sanity, NEWEST, "--skip-test", "pylint"),
    "pylint": (sanity, FOR_PYLINT, "--test", "pylint", "plugins/"),
    "imports": (sanity, OLDEST, "--test", "compile", "--test", "import", "plugins/"),
    "example": (example, NEWEST),
    "docs": (docs, NEWEST),
}


def check(function, core, *arguments):
    print(f"ansible-core {core.version} on {python(core.python)}, hosts on {python(core.host_python)}", flush=True)
    try:
        install(core)
        function(core, *arguments)
    except subprocess.CalledProcessError as error:
        return str(error)
    return 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=", ".join(CHECKS))
    parser.add_argument("--jobs", type=int, default=CORES)
    arguments = parser.parse_args()
    names = arguments.checks or list(CHECKS)
    if unknown := set(names) - set(CHECKS):
        parser.error(f"no such check: {', '.join(sorted(unknown))}")

    if len(names) == 1:
        return check(*CHECKS[names[0]])
    stages = [Stage(name, [sys.executable, __file__, name]) for name in names]
    return 0 if run_stages(stages, PROJECT / ".build" / "logs", arguments.jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
