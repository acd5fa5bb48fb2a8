"""Made-up histories of jobs and fleets to replay them on, and the public trace in the same types."""

import csv
import math
import random

from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.fleet import Host
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.jobs import History, Job
from fleet_facts import gpu

START, DAY = 1_800_000_000, 86_400
A100 = "a100-80gb"
# The peak memory in MiB and the utilisation of typical jobs.
SMALL, MEDIUM, LARGE = (6000, 6), (30_000, 30), (70_000, 95)


def job(submit, seconds, use=(None, None), **fields):
    times = (START + submit, START + submit, START + submit + seconds)
    return Job(fields.pop("id", str(submit)), fields.pop("user", "ada"), *times, fields.pop("gpus", 1), *use, **fields)


def history(jobs):
    return History("jobs.csv", sorted(jobs, key=lambda one: one.submit))


def hosts(nodes, gpus, contents=None, model=A100, **fields):
    """Equal nodes. `contents` are the slices of each GPU, as for fleet_facts.gpu."""
    return {
        f"node{number:03}": Host([gpu(model, index, contents, serial=number) for index in range(gpus)], **fields)
        for number in range(nodes)
    }


def steady(count, load, uses, seconds=3600, start=0, **fields):
    """Jobs of four users at even gaps, which would keep `load` whole GPUs busy."""
    return [
        job(start + round(at * seconds / load), seconds, uses[at % len(uses)], user=f"user{at // 3 % 4}", **fields)
        for at in range(count)
    ]


def campus(count, gpus, days=30, load=0.95, seed=1):
    """Bursts from 200 users, more by day. Jobs vary in use and length, a few have several GPUs, and some no figures."""
    rng, jobs = random.Random(seed), []
    while len(jobs) < count:
        submit, user = rng.uniform(0, days * DAY), int(200 * rng.random() ** 2)
        if rng.random() < 0.65 + 0.35 * math.sin(2 * math.pi * submit / DAY):
            wanted, seconds = rng.choices((1, 2, 4, 8, 16), (94, 3, 2, 0.8, 0.2))[0], rng.lognormvariate(0, 1)
            memory, busy = rng.choices((SMALL, MEDIUM, LARGE), (4, 3, 3))[0]
            for __ in range(rng.choice((1, 1, 1, 1, 2, 8)) if wanted == 1 else 1):
                use = (min(80_000, memory * rng.lognormvariate(0, 0.4)), min(100, busy * rng.lognormvariate(0, 0.5)))
                size = {"gpus": wanted, "cpus": wanted * rng.choice((2, 4, 8)), "memory_mib": wanted * 32_000}
                jobs.append((round(submit), seconds, use if rng.random() < 0.95 else (None, None), user, size))
    scale = load * gpus * days * DAY / sum(seconds * size["gpus"] for __, seconds, *__, size in jobs[:count])
    return history(
        job(submit, math.ceil(seconds * scale), use, id=str(at), user=f"user{user}", **size)
        for at, (submit, seconds, use, user, size) in enumerate(jobs[:count])
    )


def trace_pods(path, speed=6):
    """The pods that share a GPU in Alibaba's cluster-trace-gpu-v2023: submission, seconds and share of a GPU."""
    first_second, longest = 9_936_000, 14_400
    with open(path, newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            created, milli = int(row["creation_time"]), int(row["gpu_milli"])
            if row["num_gpu"] == "1" and milli < 1000 and row["scheduled_time"] and created >= first_second:
                seconds = int(float(row["deletion_time"])) - int(float(row["scheduled_time"]))
                yield (created - first_second) // speed, max(1, min(seconds, longest)), milli / 1000
