"""The waits of jobs under rebalance. GPU_TRACE names a trace; without it, a seeded load is all that is replayed."""

import math
import os
import random
from dataclasses import replace

from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.comparison import Outcome
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.demand import tasks_of
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.fitting import Fitter
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.fleet import Fleet
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.replay import Setup, replay
from fleet_facts import sliced
from seeded_jobs import A100, DAY, history, hosts, job, trace_pods

PROFILES = {1: "1g.10gb", 2: "2g.20gb", 3: "3g.40gb", 4: "4g.40gb", 7: "7g.80gb"}
FLEETS = [("Kubernetes", 8), ("Slurm", 1), ("Kubernetes", 1), ("Slurm", 2), ("Slurm", 4), ("Slurm", 8)]


def trace(path, speed=6):
    return [
        job(submit, seconds, profile=PROFILES.get(math.ceil(round(share * 7, 3)), PROFILES[7]))
        for submit, seconds, share in trace_pods(path, speed)
    ]


def day_and_night(days=7, seed=1):
    """Twelve hours of small jobs alternate with twelve of large ones. Gaps and durations are exponential."""
    rng, jobs, now = random.Random(seed), [], 0.0
    while now < days * DAY:
        sizes, gap = ((1, 1, 2), 33.75) if now % DAY < DAY / 2 else ((3, 4, 7, 7), 120)
        profile = PROFILES[rng.choice(sizes)]
        jobs.append(job(int(now), max(1, round(rng.expovariate(1 / 1800))), profile=profile))
        now += rng.expovariate(1 / gap)
    return jobs


def on_demand(jobs, scheduler="Kubernetes", size=1, gpus=16, period=60):
    nodes = hosts(gpus // size, size, sliced(A100, "7g.80gb@0"), scheduler=scheduler.lower())
    for name, host in nodes.items():
        nodes[name] = replace(host, on_demand={entry["pci_address"]: list(PROFILES.values()) for entry in host.gpus})
    fleet = Fleet(nodes)
    return replay(tasks_of(history(jobs).jobs, fleet), fleet, Setup(fleet.today, {}), period=period)


def fixed(jobs, gpus):
    """The mean waits on whole GPUs, on the best of all mixes of 3g and whole, and on the mix fitted to these jobs."""
    waits = []
    for split in reversed(range(gpus)):
        halves = hosts(split, 1, sliced(A100, "3g.40gb@0", "3g.40gb@4"))
        fleet = Fleet({**hosts(gpus, 1), **halves})
        tasks = tasks_of(history(jobs).jobs, fleet)
        waits.append(mean(replay(tasks, fleet, Setup(fleet.today, {}))))
    return waits[-1], min(waits), mean(replay(tasks, fleet, Fitter(fleet, tasks).fixed_mix(tasks)))


def mean(result):
    return Outcome.of([result]).mean_wait


def measure(bench):
    if path := os.environ.get("GPU_TRACE"):
        measure_trace(bench, path)
    week = day_and_night()
    for scheduler, size in FLEETS:
        wait = mean(on_demand(week, scheduler, size))
        bench.check(f"{scheduler}, {size}", wait, column="Day and night: mean wait, s")


def measure_trace(bench, path):
    jobs = trace(path)
    bench.report("jobs in the trace", len(jobs), exactly=2564)
    for scheduler, size in FLEETS:
        result, case = on_demand(jobs, scheduler, size), f"{scheduler}, {size}"
        bench.check(case, mean(result), column="Mean wait, s")
        bench.check(case, Outcome.of([result]).p95_wait, column="95th percentile, s")
        bench.check(case, result.destroyed, column="Instances destroyed")
    for scheduler, size in FLEETS[:2]:
        wait = mean(on_demand(jobs, scheduler, size, period=300))
        bench.check(f"{scheduler}, {size}, every 300 s", wait, column="Mean wait, s")
    cases = [(str(gpus), gpus, jobs) for gpus in (12, 14, 16, 20, 24)]
    for case, gpus, own in (*cases, ("4, at the trace's real speed", 4, trace(path, speed=1))):
        waits = (*fixed(own, gpus), mean(on_demand(own, gpus=gpus)))
        for column, wait in zip(("Whole GPUs", "The best mix of 3g and whole", "Advise's mix", "Kubernetes, 1"), waits):
            bench.check(case, wait, column=column)
