"""A busy node is reserved in place of a drain. This needs only that node2 is in service and has no job."""

import re

from lab.commands import wait_until
from slurm_cluster import Cluster

RESERVATION = "slicewise-apply-node2"


def test_a_short_job_runs_in_the_gap_and_a_long_one_only_after_the_change(lab):
    cluster, node = Cluster(lab), lab["node2"]
    variables = {"mig_layout_override": "all-7g", "gpu_slurm_reserve": True}

    def apply(**options):
        return lab.playbook("slicewise.gpu.apply", limit="node2", variables=variables, **options).output

    def submit(minutes, script):
        return cluster.sbatch(f"--nodelist=node2 --time={minutes}", script)

    def start():
        return re.search(r"StartTime=(\S+)", cluster.head.output(f"scontrol show reservation {RESERVATION}"))[1]

    def end(job):
        return cluster.head.output(f"squeue --noheader --jobs={job} --format=%e")

    running = submit(120, "sleep 900")
    wait_until(lambda: cluster.job_state(running) == "RUNNING", "the job to start")
    node.simulator.clear_journal()
    assert "node2 deferred: node2 has jobs, and is reserved from" in apply(fails=True)
    assert (start(), node.simulator.journal()) == (end(running), [])
    assert cluster.state("node2") in ("mixed", "allocated")

    long, short = submit(180, "true"), submit(5, "true")
    wait_until(lambda: cluster.job_state(short) == "COMPLETED", "the short job to run", timeout=120)
    assert cluster.job_state(long) == "PENDING"

    cluster.head.run(f"scontrol update JobId={running} TimeLimit=150")
    apply(fails=True)
    assert start() == end(running)

    cluster.head.run(f"scancel {running}")
    wait_until(lambda: cluster.job_state(running) == "CANCELLED", "the job to end")
    assert cluster.job_state(long) == "PENDING"
    apply()
    assert cluster.gres("node2") == ["gpu:7g.80gb:1"]
    assert RESERVATION not in cluster.head.output("scontrol show reservations")
    wait_until(lambda: cluster.job_state(long) == "COMPLETED", "the long job to run", timeout=120)
