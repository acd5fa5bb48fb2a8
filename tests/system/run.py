"""Run the Molecule scenarios extensions/molecule/system_* on real test hosts. Needs root."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from lab import image
from lab.commands import LabError
from lab.lab import Lab

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
SCENARIOS = PROJECT / "extensions" / "molecule"
BUILD = PROJECT / ".build"
sys.path.append(str(HERE.parent))

from stage_pool import SLOTS, Stage, run_stages  # noqa: E402


def environment(lab):
    return {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "NO_COLOR": "1",
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPATH": str(HERE),
        "PYTEST_PLUGINS": "lab.fixtures",
        "ANSIBLE_COLLECTIONS_PATH": str(BUILD / "collections"),
        "LAB_NAME": lab.name,
        "LAB_INVENTORY": str(lab.inventory),
        "MOLECULE_EPHEMERAL_DIRECTORY": str(BUILD / "molecule" / lab.name),
    }


def run_scenario(scenario):
    """Run one scenario in a lab of its own, and return Molecule's exit status."""
    lab = Lab.of_scenario(SCENARIOS / scenario, name=f"{scenario}-{os.getpid()}")
    command = ["molecule", "--base-config", HERE / "molecule" / "base.yml", "test", "--scenario-name", scenario]
    command += ["--no-command-borders", "--no-report"]
    try:
        result = subprocess.run(command, cwd=PROJECT, env=environment(lab), stdin=subprocess.DEVNULL, check=False)
    finally:
        lab.down()
        shutil.rmtree(BUILD / "molecule" / lab.name, ignore_errors=True)
    return result.returncode


def run_scenarios(scenarios, jobs):
    image.install_tools()
    image.layers(image.chosen_slurm_suite() or image.SUITE)
    if len(scenarios) == 1:
        return run_scenario(scenarios[0])
    stages = [Stage(scenario, [sys.executable, __file__, scenario]) for scenario in scenarios]
    return 0 if run_stages(stages, BUILD / "logs", jobs) else 1


def main():
    known = sorted(path.parent.name for path in SCENARIOS.glob("system_*/molecule.yml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"default: {' '.join(known)}")
    parser.add_argument("--jobs", type=int, default=SLOTS, help=f"how many run at a time (default: {SLOTS})")
    by_hand = parser.add_argument_group("working on one scenario").add_mutually_exclusive_group()
    by_hand.add_argument("--up", action="store_true", help="start its lab anew and leave it running")
    by_hand.add_argument("--down", action="store_true", help="remove that lab")
    by_hand.add_argument("--exec", nargs=argparse.REMAINDER, help="run a program, such as pytest, set up for that lab")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(known):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}; there are {', '.join(known)}")
    if not (arguments.up or arguments.down or arguments.exec):
        return run_scenarios(arguments.scenarios or known, arguments.jobs)
    if len(arguments.scenarios) != 1:
        parser.error("name one scenario")
    lab = Lab.of_scenario(SCENARIOS / arguments.scenarios[0])
    if arguments.up:
        lab.up()
        print(f"Inventory: {lab.inventory}\nShell:     ssh -F {lab.harness_ssh_config} HOST")
    elif arguments.down:
        lab.down()
    else:
        variables = {**environment(lab), "ANSIBLE_INVENTORY": str(lab.inventory)}
        os.execvpe(arguments.exec[0], arguments.exec, variables)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(str(error))
