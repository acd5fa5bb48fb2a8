"""Runs commands side by side, each with a log. One that fails stops only those that need it."""

import os
import subprocess
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import NamedTuple

PASSED, FAILED, NOT_RUN = "passed", "FAILED", "NOT RUN"
CORES = len(os.sched_getaffinity(0))
# Scenarios wait part of the time, so one more stage than cores keeps them busy. More would slow the test hosts down.
SLOTS = CORES + 1
# Stages start in this order and the others after them, so that no long one runs on alone at the end.
FIRST = [
    *("setup", "image", "test", "system_kubernetes", "system_together", "system_slurm", "system_mig"),
    *("system_sites", "system_containers", "oldest", "sanity", "newest", "system_monitoring", "system_newer_slurm"),
]


class Stage(NamedTuple):
    name: str
    command: list
    needs: tuple = ()
    slots: int = 1


def with_needs(stages, names):
    """The named stages and all that they need, in the order of `stages`."""
    wanted = set(names)
    while more := {need for stage in stages if stage.name in wanted for need in stage.needs} - wanted:
        wanted |= more
    return [stage for stage in stages if stage.name in wanted]


def run_stages(stages, logs, slots=SLOTS):
    """Start each stage, in order, once its needs have passed and it has room. Say whether all passed."""
    logs.mkdir(parents=True, exist_ok=True)
    waiting = sorted(stages, key=lambda stage: [*FIRST, stage.name].index(stage.name))
    started, running, results = time.monotonic(), {}, {}
    with ThreadPoolExecutor(slots) as pool:
        while True:
            for stage in [stage for stage in waiting if all(_has_passed(results, need) for need in stage.needs)]:
                if running and sum(other.slots for other in running.values()) + stage.slots > slots:
                    break  # Smaller stages must not keep it waiting to the end.
                waiting.remove(stage)
                print(f"{_minutes(time.monotonic() - started)} {stage.name}: {' '.join(stage.command)}", flush=True)
                running[pool.submit(_run, stage, logs / f"{stage.name}.log")] = stage
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name = running.pop(future).name
                outcome, seconds = results[name] = future.result()
                if outcome == FAILED:
                    print((logs / f"{name}.log").read_text(errors="replace"))
                print(f"{_minutes(time.monotonic() - started)} {name}: {outcome} in {seconds:.0f} s", flush=True)

    print(f"\nThe logs are in {logs}.")
    for stage in stages:
        outcome, seconds = results.get(stage.name, (NOT_RUN, 0))
        print(f"{_minutes(seconds)} {stage.name:<24} {outcome}")
    print(f"{_minutes(time.monotonic() - started)} in all")
    return all(_has_passed(results, stage.name) for stage in stages)


def _run(stage, log):
    started = time.monotonic()
    with log.open("w") as output:
        result = subprocess.run(stage.command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=False)
    return FAILED if result.returncode else PASSED, time.monotonic() - started


def _has_passed(results, name):
    return name in results and results[name][0] == PASSED


def _minutes(seconds):
    return f"{int(seconds) // 60:3}:{int(seconds) % 60:02}"
