"""Runs the real playbooks over a small fleet of simulated GPUs. It needs no root and cannot reach a real GPU."""

from __future__ import annotations

import json
import shlex
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests" / "simulator"))

from gpusim import Host  # noqa: E402
from gpusim.fleet import LIBRARIES, Fleet  # noqa: E402
from seeded_month import write_jobs  # noqa: E402

CARDS = {
    "teach01": ["a100-80gb", "a100-80gb"],
    "train01": ["h200", "h200"],
    "infer01": ["a30", "l40s", "rtx-pro-6000"],
}
REPORT = HERE.parent / "gpu-report"
ADVICE = HERE.parent / "gpu-advice"
QUIET = {"ANSIBLE_STDOUT_CALLBACK": "slicewise.gpu.progress", "PYTHONWARNINGS": "ignore"}


def say(text: str) -> None:
    print(f"\033[1m{text}\033[0m" if sys.stdout.isatty() else text, flush=True)


def play(fleet: Fleet, title: str, playbook: str, *arguments: str) -> int:
    """Show one run, and return the number of writes that the simulated drivers saw."""
    say(f"\n=== {title}\n$ ansible-playbook {shlex.join([playbook, *arguments])}")
    for host in fleet.hosts.values():
        host.clear_journal()
    colour = {"ANSIBLE_FORCE_COLOR": str(sys.stdout.isatty())}
    run = fleet.play(playbook, "-i", str(HERE / "layouts.yml"), *arguments, env={**QUIET, **colour})
    print(run.output.rstrip())
    expect(run.returncode == 0, f"ansible-playbook ended with status {run.returncode}")
    writes = sum(len(host.journal()) for host in fleet.hosts.values())
    say(f"\n--> The simulated drivers saw {writes} writes.")
    return writes


def expect(condition: bool, problem: str) -> None:
    if not condition:
        sys.exit(f"The demo went wrong: {problem}.")


def show(fleet: Fleet) -> None:
    teaching = fleet.hosts["teach01"]
    apply = "slicewise.gpu.apply"

    expect(play(fleet, "1. Plan", "slicewise.gpu.plan") == 0, "the plan wrote to a driver")
    expect(play(fleet, "2. Apply", apply, "-e", "gpu_serial=3") > 0, "nothing was applied")
    expect(play(fleet, "3. Apply again: nothing changes", apply) == 0, "the second run wrote to a driver")

    pid = teaching.start_job(0, start=5, name="train.py")
    busy_slice = teaching.uuid(0, start=5)
    say(f"\nA job (pid {pid}) starts on one of the seven slices of teach01's GPU 0.")
    reshape = '{"mig_layout": [{"gpus": [0], "instances": {"3g": 1, "1g": 3}}]}'
    play(fleet, "4. Reshape that GPU around the job", apply, "--diff", "--limit", "teach01", "-e", reshape)
    destroyed = [write["start"] for write in teaching.journal() if write["action"] == "destroy_gi"]
    expect(destroyed == [0, 1, 2, 3] and teaching.uuid(0, start=5) == busy_slice, "the wrong slices were destroyed")
    say(f"--> Four slices made way for the 3g. The job still has {busy_slice}.")


def report(fleet: Fleet) -> None:
    fleet.hosts["train01"].start_job(0, start=0, ci=0, name="finetune.py")
    fleet.hosts["train01"].start_job(1, name="pretrain.py")
    fleet.hosts["infer01"].seed(0, "2g@0")
    fleet.hosts["infer01"].start_job(0, start=0, name="tritonserver")
    say("\nMore jobs start, and someone removes two of infer01's slices by hand.")
    play(fleet, "5. Map the fleet", "slicewise.gpu.report", "-e", json.dumps({"gpu_report_dir": str(REPORT)}))
    drifting = json.loads((REPORT / "report.json").read_text())["totals"]["drifting"]
    expect(drifting == ["infer01", "teach01"], "the report missed a drift")
    say(f"--> Two hosts drift from demo/layouts.yml. Open {(REPORT / 'index.html').as_uri()}")


def advise(fleet: Fleet, folder: Path) -> None:
    say("\nA fourth host, lab01, has eight whole A100s and a queue. Its month of jobs is made up.")
    fleet.add("lab01", Host.create(folder / "lab01", *["a100-80gb"] * 8, library=LIBRARIES))
    jobs = write_jobs(folder / "jobs.csv", gpus=8)
    variables = json.dumps({"gpu_hosts": "lab01", "gpu_advise_jobs": str(jobs), "gpu_advise_dir": str(ADVICE)})
    expect(play(fleet, "6. Ask which layout to have", "slicewise.gpu.advise", "-e", variables) == 0, "advise wrote")
    expect(json.loads((ADVICE / "advice.json").read_text())["advice"]["choice"] == "mix", "no mix was advised")
    say(f"--> Open {(ADVICE / 'index.html').as_uri()}")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="slicewise-demo-") as folder:
        fleet = Fleet(Path(folder))
        say("Three hosts with simulated GPUs. Their layouts are in demo/layouts.yml.")
        for name, cards in CARDS.items():
            host = fleet.add(name, Host.create(Path(folder, name), *cards, library=LIBRARIES))
            print(f"  {name}: {', '.join(gpu['name'] for gpu in host.gpus())}")
        say("\n$ export ANSIBLE_STDOUT_CALLBACK=slicewise.gpu.progress")
        show(fleet)
        report(fleet)
        advise(fleet, Path(folder))


if __name__ == "__main__":
    main()
