"""The waits of jobs under rebalance. GPU_TRACE names a trace; without it, a seeded load is all that is replayed."""

import os

from replay import day_and_night, read_trace, replay

# By the scheduler and the GPUs of a node. The targets hold for the first two.
FLEETS = [("Kubernetes", 8), ("Slurm", 1), ("Kubernetes", 1), ("Slurm", 2), ("Slurm", 4), ("Slurm", 8)]
TARGETS = {"mean": 265, "p95": 1500, "destroyed": 500}
WORDS = {"mean": "mean wait, seconds", "p95": "95th percentile", "reshapes": "reshapes", "destroyed": "destroyed"}


def measure(bench):
    path = os.environ.get("GPU_TRACE")
    if path:
        measure_trace(bench, path)
    week = day_and_night()
    for scheduler, size in FLEETS:
        result = replay(week, per_node=size, empty_only=scheduler == "Slurm")
        bench.report(f"day and night, {scheduler}, {size} a node: mean wait, seconds", result.mean)


def measure_trace(bench, path):
    jobs = read_trace(path)
    bench.report("jobs in the trace", len(jobs))
    for fleet in FLEETS:
        result = replay(jobs, per_node=fleet[1], empty_only=fleet[0] == "Slurm")
        for field, words in WORDS.items():
            target = TARGETS.get(field) if fleet in FLEETS[:2] else None
            bench.report(f"trace, {fleet[0]}, {fleet[1]} a node: {words}", getattr(result, field), at_most=target)
    for scheduler, size in FLEETS[:2]:
        result = replay(jobs, per_node=size, empty_only=scheduler == "Slurm", period=300)
        bench.report(f"trace, {scheduler}, {size} a node, a pass every 300 s: mean wait", result.mean)
    for gpus in (12, 14, 20, 24):
        bench.report(f"trace, Kubernetes, 1 a node, {gpus} GPUs: mean wait", replay(jobs, gpus).mean)
    bench.report(
        "trace at its real speed, Kubernetes, 1 a node, 4 GPUs: mean wait", replay(read_trace(path, 1), 4).mean
    )
