"""The work of advise on the controller, from a CSV to its three files, and its advice for the trace in GPU_TRACE."""

import csv
import json
import os
import resource
import subprocess
import sys
import time
from datetime import datetime, timezone
from pathlib import Path

from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.advice import MIX, WHOLE, advise
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.demand import HEADROOM
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.document import advice_dict
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.evidence import gather
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.layouts import layouts_text
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.page import page_text
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.site_hosts import SiteHost
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.sources import Sources
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.wording import answer
from bench_replay import trace
from seeded_jobs import campus, history, hosts, job, trace_pods

JOBS, NODES, GPUS_A_NODE = 100_000, 125, 4


def write_jobs(path, count):
    """A tenth of the jobs take a tenth of the days, so the fleet is as busy."""
    with path.open("w", newline="") as file:
        file.write("job,user,submit,start,end,gpus,gpu_memory_mib,gpu_utilization,cpus,memory_mib\r\n")
        rows = csv.writer(file)
        for one in campus(count, NODES * GPUS_A_NODE, days=30 * count / JOBS).jobs:
            times = (datetime.fromtimestamp(at, timezone.utc).isoformat() for at in (one.submit, one.start, one.end))
            use = (None if value is None else round(value) for value in (one.gpu_memory_mib, one.gpu_utilization))
            rows.writerow([one.id, one.user, *times, one.gpus, *use, one.cpus, one.memory_mib])
    return path


def run(path, scheduler):
    fleet = hosts(NODES, GPUS_A_NODE, scheduler=scheduler, cpus=64, memory_mib=512_000)
    started = time.process_time()
    evidence = gather(Sources(30, path), [SiteHost(name, host.gpus) for name, host in fleet.items()], {}, {})
    advice = advise(evidence.history, fleet)
    json.dumps(advice_dict(advice), indent=1), layouts_text(advice), page_text(advice, evidence.usage, evidence.history)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 10**6
    return {"seconds": time.process_time() - started, "megabytes": megabytes, "jobs": len(advice.tasks)}


def in_own_process(path, scheduler):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, __file__, str(path), scheduler]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def measure(bench):
    if path := os.environ.get("GPU_TRACE"):
        measure_trace(bench, path)
    many, few = write_jobs(bench.folder / "many.csv", JOBS), write_jobs(bench.folder / "few.csv", JOBS // 10)
    slurm, kubernetes = in_own_process(many, "slurm"), in_own_process(many, "kubernetes")
    bench.report("jobs replayed", slurm["jobs"], exactly=JOBS)
    bench.check("100,000 jobs on Slurm", slurm["seconds"], bench.TIME)
    bench.check("The same on Kubernetes, which adds on_demand", kubernetes["seconds"], bench.TIME)
    bench.check("The peak memory of the two", max(slurm["megabytes"], kubernetes["megabytes"]), bench.MEMORY)
    bench.check("100,000 jobs over 10,000", slurm["seconds"] / in_own_process(few, "slurm")["seconds"], bench.TIME)


def measure_trace(bench, path):
    as_slices = history(trace(path))
    memory = hosts(1, 1)["node000"].gpus[0]["memory_total_mib"] / HEADROOM
    as_whole = history(job(at, seconds, (share * memory, 100 * share)) for at, seconds, share in trace_pods(path))
    cases = [(f"{gpus} GPUs", gpus, as_slices) for gpus in (12, 14, 16, 20, 24)]
    for case, gpus, jobs in cases + [(f"{gpus} GPUs, slowed", gpus, as_whole) for gpus in (12, 14, 16)]:
        advice = advise(jobs, hosts(gpus // 2, 2))
        print(f"  {case}: {answer(advice)}")
        whole, mix = advice.option(WHOLE), advice.option(MIX)
        bench.check(case, whole.held_out.mean_time, column="Whole GPUs, s")
        bench.check(case, mix.held_out.mean_time, column="The mix, held out, s")
        bench.check(case, mix.overall.mean_time, column="With hindsight, s")
        advised = advice.option(advice.chosen).held_out.mean_time / whole.held_out.mean_time
        bench.report("  the advice's time over that of whole GPUs", advised, at_most=0.5 if case == "12 GPUs" else 1)


if __name__ == "__main__":
    print(json.dumps(run(Path(sys.argv[1]), sys.argv[2])))
