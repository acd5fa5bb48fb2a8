"""gpusim twin for 100 hosts of eight sliced GPUs, with their inventory."""

import json
import subprocess
import sys
from pathlib import Path

import gpusim

HOSTS = 100


def measure(bench):
    fleet, host = bench.fleet(), bench.host(*["h100-80gb"] * 8)
    for gpu in range(8):
        host.seed(gpu, "3g@4", "2g@0", "1g@2", "1g@3")
        host.start_job(gpu, start=4)
        host.start_job(gpu, start=2)
    fleet.add("gpu000", host)
    run = fleet.play("slicewise.gpu.report")
    if run.returncode != 0:
        raise RuntimeError(run.output[-3000:])
    path = fleet.folder / "gpu-report/report.json"
    report = json.loads(path.read_text())
    report["hosts"] = [{**report["hosts"][0], "name": f"gpu{number:03}"} for number in range(HOSTS)]
    path.write_text(json.dumps(report))
    for entry in report["hosts"]:
        fleet.add(entry["name"], host, mig_layout="all-balanced")

    twin = fleet.folder / "twin"
    command = [sys.executable, "-m", "gpusim", "twin", path, twin, "-i", fleet.inventory()]
    options = {"cwd": Path(gpusim.__file__).parents[1], "env": fleet.environment(), "stdout": subprocess.DEVNULL}
    seconds = bench.seconds(lambda: subprocess.run(command, check=True, **options))
    bench.check(f"gpusim twin -i for {HOSTS} hosts", seconds, bench.TIME)
    jobs = sum(len(gpusim.Host(folder).jobs()) for folder in (twin / "hosts").iterdir())
    bench.report("  busy slices in it", jobs, exactly=HOSTS * len(host.jobs()))
