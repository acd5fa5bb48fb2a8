"""A made-up month of jobs, as the CSV that advise reads."""

from __future__ import annotations

import csv
import heapq
import random
from datetime import datetime, timedelta
from pathlib import Path

FIRST_DAY = datetime(2026, 3, 2)
# For each kind of work: its users, jobs a day, and a typical job's hours, GPU memory in MiB and utilisation.
WORK = {
    "notebook": (9, 36, 1.8, 4500, 6),
    "finetune": (4, 10, 3.0, 24_000, 35),
    "train": (3, 7, 8.0, 62_000, 88),
}


def write_jobs(path: Path, gpus: int) -> Path:
    rng = random.Random(1)
    arrivals = sorted(
        (24 * day + rng.triangular(6, 23, 13), kind)
        for day in range(30)
        for kind, (__, count, *__) in WORK.items()
        for __ in range(count if day % 7 < 5 else count // 2)
    )
    free = [0.0] * gpus
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["job", "user", "submit", "start", "end", "gpus", "gpu_memory_mib", "gpu_utilization"])
        for number, (submit, kind) in enumerate(arrivals, start=1001):
            users, __, *typical = WORK[kind]
            hours, memory, load = (value * rng.lognormvariate(0, 0.35) for value in typical)
            start = max(submit, free[0])
            heapq.heapreplace(free, start + hours)
            times = (
                (FIRST_DAY + timedelta(hours=at)).isoformat("T", "seconds") for at in (submit, start, start + hours)
            )
            use = round(min(memory, 79_000)), round(min(load, 100))
            rows.writerow([number, f"{kind}{rng.randint(1, users)}", *times, 1, *use])
    return path
