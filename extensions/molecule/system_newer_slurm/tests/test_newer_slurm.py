"""A take-over, a change under jobs and a pass, on Slurm 26.05 or later. Each test starts where the one before ended."""

import pytest
from lab.commands import wait_until
from running_site import RunningSite

ON_DEMAND = {
    "mig_layout_override": [{"on_demand": "1g, 7g", "instances": {"7g": 1}}],
    # The list is static while Debian has no NVML plugin for this release.
    "slurm_gres_mode": "auto",
    "slurm_gres_allow_unconfined": True,
}


@pytest.fixture(scope="module")
def site(lab):
    site = RunningSite(lab, lab.scenario / "site", hosts=("cpu1", "gpu1", "gpu2"))
    print(site.head.output("slurmd -V"))
    site.configure()
    site.start()
    site.submit("-w gpu1 --gres=gpu:1", "-w cpu1")
    return site


def test_a_take_over_under_jobs_waits_until_the_files_have_what_scontrol_set(site):
    site.head.run("scontrol update PartitionName=by_user Exclusive=NODE")
    assert "partition by_user would have Exclusive=USER in place of Exclusive=NODE" in site.adopt(fails=True).output
    site.head.run("scontrol update PartitionName=by_user Exclusive=USER")
    site.take_over()


def test_a_change_waits_for_the_job_on_its_node_and_spares_the_others(lab, site):
    finishing, bystander = site.jobs
    variables = {**ON_DEMAND, "gpu_serial": 2}
    run = lab.start_playbook("slicewise.gpu.apply", "-i", site.file, variables=variables)
    try:
        wait_until(lambda: site.states()["gpu1"] == "draining", "gpu1 to drain", timeout=300)
        assert (site.running(), lab["gpu1"].simulator.journal()) == ([finishing, bystander], [])
        site.slurm(f"scancel {finishing}")
        result = run.wait()
    finally:
        run.kill()
    assert result.returncode == 0, result.output
    assert site.running() == [bystander]
    assert all(site.given(f"-w {node.name} --gres=gpu:7g.80gb:1") for node in site.gpu_nodes)


def test_a_pass_gives_one_node_to_seven_jobs_that_share_and_one_each_to_those_that_do_not(lab, site):
    def submit(request):
        return site.slurm(f"sbatch --parsable --output=/dev/null --gres=gpu:1g.10gb:1 {request} --wrap='sleep 1h'")

    def rebalance(*arguments):
        return lab.playbook("slicewise.gpu.rebalance", "-i", site.file, *arguments, variables=ON_DEMAND).output

    alone = [submit("--exclusive"), submit("--partition=alone"), submit("")]
    assert "Served: 2, not served: 1, not counted: 0. Hosts to reshape: 2." in rebalance("--check")
    site.slurm(f"scancel {' '.join(alone)}")

    for node in site.gpu_nodes:
        node.simulator.clear_journal()
    expected = site.running() + [submit("") for _job in range(7)]
    rebalance()
    wait_until(lambda: site.running() == expected, "the jobs to start")
    assert sum(bool(node.simulator.journal()) for node in site.gpu_nodes) == 1
