"""The mean wait that advise predicts, against the one that a real Slurm gives, for three layouts. Needs root.

Each layout has nodes and a partition of its own, and all get the same jobs at the same moments.
"""

import json
import os
import random
import statistics
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
sys.path.append(str(PROJECT / "tests/system"))

from lab.commands import wait_until  # noqa: E402
from lab.lab import Lab  # noqa: E402

JOBS, SECONDS = 240, 330
# The share of the jobs that ask for each type, where the node has it.
TYPES = {"a100": 0.3, "3g.40gb": 0.15, "1g.10gb": 0.55}
MIX = [{"gpus": [0], "instances": {"3g": 1, "1g": 4}}]
# By partition: the case, the nodes, the GPUs of each and their layout.
LAYOUTS = {
    "whole": ("8 whole GPUs on one node", "node1", 8, "all-disabled"),
    "one": ("2 whole, 1 x 3g and 4 x 1g on one node", "node2", 3, MIX),
    "two": ("1 whole, 1 x 3g and 4 x 1g on each of two nodes", "node3,node4", 2, MIX),
}
CLUSTER = {"gpu_slurm": True, "slurm_gres_controller": "head", "slurm_gres_allow_unconfined": True}
# The jobs are a few hundred times shorter than real ones, so backfill runs every second and not every 30.
SETTINGS = r"""
sed -i -e '/^SchedulerParameters/s/$/,bf_interval=1/' -e '/^PartitionName/d' /etc/slurm/slurm.conf
echo SlurmdParameters=config_overrides >>/etc/slurm/slurm.conf
""" + "".join(f"echo PartitionName={name} Nodes={one[1]} >>/etc/slurm/slurm.conf\n" for name, one in LAYOUTS.items())
SUBMIT = """
import json, subprocess, sys, time
began = time.monotonic()
for moment, seconds, kind in json.load(open(sys.argv[1])):
    time.sleep(max(0, began + moment - time.monotonic()))
    for partition, asked in (("whole", "a100"), ("one", kind), ("two", kind)):
        options = [f"--partition={partition}", f"--gres=gpu:{asked}:1", "--time=1", "--output=/dev/null"]
        subprocess.run(["sbatch", "--quiet", *options, f"--wrap=sleep {seconds}"], check=True)
"""


def workload(rng):
    """Users submit 1 to 20 like jobs at once, of 5 to 15 seconds each."""
    jobs = []
    while len(jobs) < JOBS:
        moment, (kind,) = rng.uniform(0, SECONDS), rng.choices(list(TYPES), TYPES.values())
        jobs += [(moment, rng.randint(5, 15), kind) for _job in range(rng.randint(1, 20))]
    return sorted(jobs[:JOBS], key=lambda job: job[0])


def platforms():
    yield {"name": "head", "files": ["files/site", "files/head"], "enable": ["munge"]}
    for _case, nodes, gpus, layout in LAYOUTS.values():
        options = {"CPUs": 16, "Sockets": 1, "CoresPerSocket": 16, "ThreadsPerCore": 1}
        variables = {**CLUSTER, "mig_layout": layout, "slurm_gres_node_options": options, "slurm_gres_mode": "static"}
        host = {"groups": ["gpu_nodes"], "files": ["files/site"], "enable": ["munge"]}
        for name in nodes.split(","):
            yield {"name": name, **host, "gpus": ["a100-80gb"] * gpus, "vars": variables}


def measure(bench):
    if os.geteuid():
        print("  Left out, since its test hosts need root.")
        return
    with Lab(f"bench-{os.getpid()}", platforms(), PROJECT / "extensions/molecule/system_slurm") as lab:
        head = lab["head"]
        for host in lab:
            host.run(SETTINGS)
        lab.playbook("prepare.yml")
        lab.playbook("slicewise.gpu.apply", variables={"gpu_serial": "100%"})
        head.write("/tmp/jobs.json", json.dumps(workload(random.Random(4))))
        head.write("/tmp/submit.py", SUBMIT)
        head.run("systemd-run --unit=submit --working-directory=/tmp python3 submit.py jobs.json")
        ended = "sleep 5; sacct --allocations --noheader --starttime=now-1hour --endtime=now --state=COMPLETED | wc -l"
        wait_until(lambda: int(head.output(ended)) == len(LAYOUTS) * JOBS, "the jobs to end", timeout=6 * SECONDS)

        for partition, (case, nodes, _gpus, _layout) in LAYOUTS.items():
            folder = bench.folder / f"advice-{partition}"
            lab.playbook("slicewise.gpu.advise", variables={"gpu_hosts": nodes, "gpu_advise_dir": folder})
            advice = json.loads((folder / "advice.json").read_text())["advice"]
            predicted = advice["options"]["today"]["whole_history"]["mean_wait"]
            times = head.output(f"SLURM_TIME_FORMAT=%s sacct -XnP -S now-1hour -r {partition} -o Submit,Start").split()
            measured = statistics.mean(int(start) - int(submit) for submit, start in (row.split("|") for row in times))
            bench.report(f"Jobs replayed, {case}", advice["jobs"]["replayed"], exactly=JOBS)
            bench.report(f"Mean wait on real Slurm in seconds, {case}", measured)
            bench.report(f"Mean wait predicted, {case}", predicted)
            bench.report(f"Error of the prediction, {case}", abs(predicted / measured - 1), at_most=0.25)
