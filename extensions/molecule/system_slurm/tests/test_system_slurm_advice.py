"""From real jobs, through sacct and advise, to apply. It runs after the scenario's other tests."""

import base64
import gzip
import json

from lab.commands import wait_until
from slurm_cluster import Cluster

JOBS = 42
# One GPU takes part, since a test host may have no more than two cores for its jobs.
NODE = {"gpu_hosts": "node1", "gpu_exclude": [1]}
FIGURES = {"nodes": {"node1": {"gpu_used_memory": {"0": 5 * 2**30}, "gpu_utilization": {"0": 2.0}}}, "gpus": 1}
JOBSTATS = "JS1:" + base64.b64encode(gzip.compress(json.dumps(FIGURES).encode())).decode()


def test_small_jobs_that_queue_for_a_whole_gpu_get_slices_from_advise_and_apply(lab, tmp_path):
    cluster, node = Cluster(lab), lab["node1"]
    cluster.head.run("mariadb slurm_acct_db -e 'DELETE FROM lab_job_table'")  # Those of the other tests.
    array = cluster.sbatch(f"--array=1-{JOBS} --gres=gpu:a100:1 --output=/dev/null", "sleep 1")
    ended = f"sleep 1; sacct --allocations --noheader --jobs={array} --state=COMPLETED --endtime=now --format=JobIDRaw"
    wait_until(lambda: len(cluster.head.output(ended).split()) == JOBS, "the jobs to end", timeout=300)
    jobs = " ".join(cluster.head.output(ended).split())
    cluster.head.run(f"for job in {jobs}; do sacctmgr -i update job where jobid=$job set AdminComment={JOBSTATS}; done")
    before = cluster.snapshot()

    # A site that has set no switch yet: the node itself shows that it is Slurm's, and runs sacct.
    untouched = {"gpu_slurm": "", "slurm_gres_controller": ""}
    run = lab.playbook("slicewise.gpu.advise", variables={**NODE, **untouched, "gpu_advise_dir": tmp_path})

    assert cluster.snapshot() == before
    assert not any(counts["changed"] for counts in run.recap.values())
    data = json.loads((tmp_path / "advice.json").read_text())
    assert (data["history"]["jobs"], data["usage"]["unknown_jobs"]) == (JOBS, 0), run.output
    assert [(row["name"], row["jobs"]) for row in data["usage"]["by_user"]] == [("tester", JOBS)]
    (request,) = data["advice"]["options"][data["advice"]["choice"]]["requests"]
    assert request["request"] in run.output

    lab.playbook("slicewise.gpu.apply", "--inventory", tmp_path / "layouts.yml", variables=NODE)

    slices = [one for one in node.simulator.gpus()[0]["instances"] if one["profile"] == request["profile"]]
    assert len(slices) > 1
    assert cluster.srun(f"--nodelist=node1 {request['request']}")
