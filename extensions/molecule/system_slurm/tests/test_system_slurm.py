"""A real Slurm cluster, taken through the life of its GPU nodes. Each test starts where the one before ended."""

import re
import shlex

import pytest
from lab.commands import wait_until
from slurm_cluster import Cluster

APPLY = "slicewise.gpu.apply"
REBALANCE = "slicewise.gpu.rebalance"
ON_DEMAND = {"mig_layout": [{"model": "*A100*", "gpus": [1], "optional": True, "on_demand": "1g, 2g, 3g, 7g"}]}
INCLUDE = "/etc/slurm/slicewise.conf"
DIMM = """bad DIMM "B2"; $(reboot) `id` {{ 6 * 7 }} State=IDLE #7 größer"""
THREE_SLICES = [{"gpus": [1], "optional": True, "instances": {"2g": 3}}, {"model": "*H100*", "instances": {"2g": 3}}]


@pytest.fixture(scope="module")
def cluster(lab):
    return Cluster(lab)


@pytest.fixture(scope="module")
def job(cluster):
    """A batch job on a slice of node1 that runs until the file /tmp/finish appears."""
    script = "touch /tmp/started; until [ -e /tmp/finish ]; do sleep 0.2; done"
    options = "--no-requeue --nodelist=node1 --gres=gpu:1g.10gb:1"
    number = cluster.sbatch(options, script)
    node = cluster.lab["node1"]
    wait_until(lambda: node.exists("/tmp/started"), "the job to start")
    node.start_job(1, node.simulator.gpus()[1]["instances"][0]["start"])
    return number


def uuids(host, gpu, profile):
    instances = host.simulator.gpus()[gpu]["instances"]
    return {part["uuid"] for instance in instances if instance["profile"] == profile for part in instance["compute"]}


def test_a_job_gets_a_slice_of_the_type_that_it_asks_for(lab, cluster):
    assert cluster.gres("node1") == ["gpu:1g.10gb:4", "gpu:a100:1"]
    assert cluster.gres("node2") == ["gpu:1g.10gb+me:1", "gpu:1g.10gb:2", "gpu:3g.40gb:1"]
    for profile in ("1g.10gb", "1g.10gb+me", "3g.40gb"):
        (given,) = cluster.srun(f"--nodelist=node2 --gres=gpu:{profile}:1")
        assert given in uuids(lab["node2"], 0, profile)
    # From 26.05, one slice on a node makes Slurm name its whole GPUs by UUID too.
    whole = lab["node1"].simulator.uuid(0) if cluster.head.output("sinfo --version").split()[1] >= "26.05" else "0"
    assert cluster.srun("--gres=gpu:a100:1") == [whole]


def test_a_job_spans_a_configless_node_and_one_with_its_own_files(lab, cluster):
    given = set(cluster.srun("--nodes=2 --gres=gpu:1g.10gb:1"))
    assert len(given & uuids(lab["node1"], 1, "1g.10gb")) == len(given & uuids(lab["node2"], 0, "1g.10gb")) == 1
    assert lab["node1"].read(INCLUDE) == lab["login"].read(INCLUDE) == cluster.head.read(INCLUDE)
    assert lab["node2"].read("/run/slurm/conf/slicewise.conf") == cluster.head.read(INCLUDE)


def test_partitions_and_limits_hold(cluster):
    members = cluster.head.output("sinfo --noheader --format=%R=%N").split()
    assert sorted(members) == ["a100=node1", "all=node[1-2]", "h100=node2", "research=node2"]
    assert "AllowAccounts=research" in cluster.head.output("scontrol show partition research")
    assert len(cluster.srun("--partition=a100 --gres=gpu:1g.10gb:1")) == 1
    refused = cluster.as_user("sbatch --partition=a100 --gres=gpu:1g.10gb:2 --wrap=true", check=False)
    assert "QOSMaxGRESPerUser" in refused.stderr


def test_a_job_that_has_not_opened_its_slice_holds_it_while_the_controller_is_down(lab, cluster):
    node = lab["node2"]
    node.run("rm -f /tmp/given")
    script = "printenv CUDA_VISIBLE_DEVICES >/tmp/given; sleep 600"
    options = "--job-name=loading --time=10 --nodelist=node2 --gres=gpu:1g.10gb:1"
    number = cluster.sbatch(options, script)
    wait_until(lambda: node.run("test -s /tmp/given", check=False).returncode == 0, "the job to start")
    node.simulator.clear_journal()
    cluster.head.run("systemctl kill --signal=STOP slurmctld")
    try:
        variables = {"mig_layout": "all-7g"}
        run = lab.playbook("../system_mig/module.yml", limit="node2", variables=variables, fails=True)
    finally:
        cluster.head.run("systemctl kill --signal=CONT slurmctld")
    assert node.simulator.journal() == []
    assert f"Slurm job {number} (loading, user tester" in run.output

    # The layout has room for one of its two slices, so only the job's can stay.
    layout = {"3g": 1, "1g.10gb+me": 1, "1g": 1}
    run = lab.playbook("../system_mig/module.yml", "--check", "-v", limit="node2", variables={"mig_layout": layout})
    (held,) = (
        one for one in node.simulator.gpus()[0]["instances"] if one["compute"][0]["uuid"] in node.read("/tmp/given")
    )
    destroyed = re.findall(r'"destroy_gpu_instance", "gpu": 0, "profile": "1g.10gb", "start": (\d)', run.output)
    assert len(destroyed) == 1
    assert int(destroyed[0]) != held["start"]

    offered = cluster.gres("node2")
    variables = {"mig_layout_override": "all-7g", "gpu_slurm_timeout": 0, "gpu_slurm_keep_drained": False}
    run = lab.playbook("roles.yml", limit="node2", variables=variables, fails=True)
    assert re.search(rf"still runs jobs {number} \(user tester, until \d{{4}}-", run.output)
    assert (node.simulator.journal(), cluster.gres("node2"), cluster.job_state(number)) == ([], offered, "RUNNING")
    cluster.head.run(f"scancel {number}")
    wait_until(lambda: cluster.state("node2") == "idle", "the job to end")


def test_without_the_switch_a_slice_that_no_process_shows_to_be_taken_is_left_alone(lab, cluster):
    node = lab["node2"]
    granted = cluster.as_user("salloc --no-shell --nodelist=node2 --gres=gpu:1g.10gb:1").stderr
    number = re.search(r"Granted job allocation (\d+)", granted)[1]
    before = cluster.snapshot()
    variables = {"gpu_slurm": "", "gpu_hosts": "node2", "gpu_selftest_gpu": 0, "mig_layout_override": "all-7g"}
    for playbook in (APPLY, "slicewise.gpu.selftest"):
        assert "gpu_slurm: true" in lab.playbook(playbook, limit=node.name, variables=variables, fails=True).output
    assert (cluster.snapshot(), cluster.job_state(number)) == (before, "RUNNING")
    cluster.head.run(f"scancel {number}")
    wait_until(lambda: cluster.state("node2") == "idle", "the job to end")


def test_a_second_run_changes_and_restarts_nothing(lab, cluster, job):
    before = cluster.snapshot()
    run = lab.playbook(APPLY)
    assert [counts["changed"] for counts in run.recap.values()] == [0, 0, 0, 0]
    assert cluster.snapshot() == before


def test_check_mode_plans_a_busy_node_as_if_empty_and_changes_nothing(lab, cluster, job):
    before = cluster.snapshot()
    run = lab.playbook(APPLY, "--check", "--diff", limit="node1", variables={"mig_layout_override": "all-7g.80gb"})
    assert re.search(r"^\+NodeName=node1 .* Gres=gpu:7g.80gb:2$", run.output, re.MULTILINE)
    assert "1 changed" in run.output
    assert cluster.snapshot() == before


@pytest.mark.parametrize(("keep", "states"), [("true", ["draining"]), ("", ["mixed", "allocated"])])
def test_a_wait_that_runs_out_defers_the_node_and_keeps_it_draining_or_gives_it_back(lab, cluster, job, keep, states):
    layout = lab["node1"].simulator.layouts()
    variables = {"mig_layout_override": "all-7g.80gb", "gpu_slurm_timeout": "0", "gpu_slurm_keep_drained": keep}
    run = lab.playbook(APPLY, limit="node1", variables=variables, fails=True)
    assert f"node1 deferred: After 0 seconds node1 still runs jobs {job}" in run.output
    assert lab["node1"].simulator.layouts() == layout
    assert cluster.state("node1") in states
    assert cluster.job_state(job) == "RUNNING"


def test_a_partition_that_has_a_job_and_no_line_stops_the_run(lab, cluster):
    cluster.head.run("scontrol create PartitionName=by_hand Nodes=node2")
    held = cluster.as_user("sbatch --parsable --hold --partition=by_hand --wrap=true").stdout.strip()
    run = lab.playbook(APPLY, limit="node2", variables={"slurm_gres_node_options": {"Weight": 2}}, fails=True)
    assert "partition by_hand has jobs" in run.output
    assert cluster.job_state(held) == "PENDING"
    cluster.head.run(f"scancel {held}")
    wait_until(
        lambda: cluster.head.run("scontrol delete PartitionName=by_hand", check=False).returncode == 0, "its end"
    )


def test_a_killed_roll_out_loses_no_job_and_releases_only_its_own_drain(lab, cluster, job):
    node1, node2 = cluster.nodes
    cluster.head.run(f"scontrol update NodeName=node2 State=DRAIN Reason={shlex.quote(DIMM)}")
    starts = cluster.controller_starts()
    variables = {"mig_layout_override": THREE_SLICES, "gpu_serial": 2}
    node1.simulator.clear_journal()
    node1.simulator.inject("pause", write=3)
    run = lab.start_playbook(APPLY, variables=variables)
    try:
        wait_until(lambda: cluster.state("node1") == "draining", "node1 to drain", timeout=300)
        assert node1.simulator.journal() == []
        node1.run("systemctl stop train; touch /tmp/finish")
        wait_until(lambda: len(node1.simulator.journal()) >= 2, "the change to begin", timeout=300)
    finally:
        run.kill()
        node1.simulator.inject("none")
    assert cluster.job_state(job) == "COMPLETED"
    assert cluster.state("node1") == "drained"

    lab.playbook(APPLY, variables=variables)
    assert cluster.controller_starts() == starts + 1
    assert (cluster.state("node1"), cluster.gres("node1")) == ("idle", ["gpu:2g.20gb:3", "gpu:a100:1"])
    assert (cluster.state("node2"), cluster.gres("node2")) == ("drained", ["gpu:2g.20gb:3"])
    assert cluster.field("node2", "Reason") == DIMM
    assert cluster.srun("--gres=gpu:2g.20gb:1")[0] in uuids(node1, 1, "2g.20gb")
    assert node2.active("slurmd") == ["slurmd"]


def test_nodes_that_will_not_register_go_back_and_keep_an_administrators_reason(lab, cluster):
    layouts = [node.simulator.layouts() for node in cluster.nodes]
    lines = [line for line in cluster.head.read(INCLUDE).splitlines() if line.startswith("NodeName=")]
    variables = {
        "mig_layout_override": "all-3g.40gb",
        "slurm_gres_node_options": {"RealMemory": 10**9},
        "gpu_serial": 2,
    }
    run = lab.playbook(APPLY, variables=variables, fails=True)
    assert re.search(r"node1 failed: .*Low RealMemory.*back as it was", run.output)
    assert [node.simulator.layouts() for node in cluster.nodes] == layouts
    assert [line for line in cluster.head.read(INCLUDE).splitlines() if line.startswith("NodeName=")] == lines
    assert cluster.state("node1") == "idle"
    assert (cluster.state("node2"), cluster.field("node2", "Reason")) == ("drained", DIMM)
    assert cluster.srun("--gres=gpu:2g.20gb:1")[0] in uuids(lab["node1"], 1, "2g.20gb")
    cluster.head.run("scontrol update NodeName=node2 State=RESUME")


def test_a_static_list_follows_the_device_files_through_a_reboot(lab, cluster):
    node1, node2 = cluster.nodes
    lab.playbook("static.yml")
    assert re.search(r"Type=a100 File=/dev/nvidia0 Cores=\S+ Links=-1,0,0,0 ", node1.read("/etc/slurm/gres.conf"))
    assert node1.read(INCLUDE) == cluster.head.read(INCLUDE)

    starts = [cluster.slurmd_start(node.name) for node in cluster.nodes]
    cluster.head.run("scontrol update 'NodeName=node[1-2]' State=DRAIN Reason=reboot")
    node1.simulator.configure_gpu(0, minor=1)
    node1.simulator.configure_gpu(1, minor=0)
    node2.simulator.configure_gpu(0, minor=3)
    for node in cluster.nodes:
        node.reboot()
    for node, start in zip(cluster.nodes, starts):
        wait_until(lambda node=node, start=start: cluster.slurmd_start(node.name) != start, "slurmd to register")
    cluster.head.run("scontrol update 'NodeName=node[1-2]' State=RESUME")

    for node, gpu, minor in ((node1, 1, 0), (node2, 0, 3)):
        table = dict(line.split() for line in node.simulator.mig_minors().splitlines())
        wanted = {
            (f"/dev/nvidia{minor}", *(f"/dev/nvidia-caps/nvidia-cap{table[key]}" for key in keys))
            for instance in node.simulator.gpus()[gpu]["instances"]
            for keys in [(f"gpu{minor}/gi{instance['id']}/access", f"gpu{minor}/gi{instance['id']}/ci0/access")]
        }
        text = node.read("/etc/slurm/gres.conf" if node is node1 else "/run/slurm/conf/gres.conf")
        listed = re.findall(r"Type=medium MultipleFiles=(\S+)", text)
        assert {tuple(node.output(f"realpath {files.replace(',', ' ')}").split()) for files in listed} == wanted
        assert cluster.srun(f"--nodelist={node.name} --gres=gpu:medium:1")[0].isdigit()


def test_a_job_waits_for_a_type_that_no_node_has_and_starts_after_rebalance(lab, cluster):
    node1, node2 = cluster.nodes

    def rebalance(**variables):
        patient = {"gpu_slurm_timeout": 600, "gpu_slurm_keep_drained": True, "mig_on_busy": "wait"}
        return lab.playbook(REBALANCE, limit="node1", variables={**ON_DEMAND, **patient, **variables}).output

    def drains():
        return cluster.head.output("journalctl --unit=slurmctld --output=cat").count("node1 reason set to")

    lab.playbook(APPLY, limit="node1", variables=ON_DEMAND)
    node1.simulator.clear_journal()
    bystander = cluster.sbatch("--no-requeue --nodelist=node2 --gres=gpu:medium:1", "sleep 600")
    blocker = cluster.sbatch("--nodelist=node1", "sleep 600")
    wait_until(lambda: cluster.job_state(bystander) == cluster.job_state(blocker) == "RUNNING", "the jobs to start")
    later = cluster.sbatch("--begin=now+1hour --gres=gpu:7g.80gb:1", "true")
    name = shlex.quote("a|b\n{{ 6 * 7 }}")
    waiting = cluster.sbatch(f"--job-name={name} --gres=gpu:3g.40gb:1", "printenv CUDA_VISIBLE_DEVICES >/tmp/got")
    earlier_drains, slurmd = drains(), node2.unit("slurmd")["InvocationID"]

    assert (
        f"job {waiting} (a|b {{{{ 6 * 7 }}}}, user tester): wants 1 x 3g.40gb; on node1, the node has jobs"
        in rebalance()
    )
    cluster.head.run(f"scancel {blocker}")
    wait_until(lambda: cluster.state("node1") == "idle", "the job to end")
    assert "node1 deferred: A job arrived first" in rebalance(gpu_before_change="tasks/late_job.yml")
    assert (node1.simulator.journal(), drains(), cluster.job_state(waiting)) == ([], earlier_drains, "PENDING")
    cluster.head.run("scancel --name=late")
    wait_until(lambda: cluster.state("node1") == "idle", "the job to end")

    assert f"Not counting job {later} " in rebalance()
    wait_until(lambda: cluster.job_state(waiting) == "COMPLETED", "the job to run")
    assert node1.read("/tmp/got").strip() in uuids(node1, 1, "3g.40gb")
    assert {write["gpu"] for write in node1.simulator.journal()} == {1}
    assert drains() > earlier_drains
    assert (cluster.job_state(bystander), node2.unit("slurmd")["InvocationID"]) == ("RUNNING", slurmd)
    cluster.head.run(f"scancel {bystander} {later}")
    wait_until(lambda: cluster.state("node2") == "idle", "the job to end")


def test_teardown_of_one_node_offers_whole_gpus_and_keeps_the_others_entry(lab, cluster):
    (other,) = (line for line in cluster.head.read(INCLUDE).splitlines() if line.startswith("NodeName=node2"))
    lab.playbook("slicewise.gpu.teardown", limit="node1", variables={"gpu_hosts": "gpu_nodes"})
    assert lab["node1"].simulator.layouts() == [None, None]
    assert (cluster.state("node1"), cluster.gres("node1")) == ("idle", ["gpu:a100:2"])
    assert cluster.srun("--gres=gpu:a100:2") == ["0,1"]
    assert other in cluster.head.read(INCLUDE)
    assert (cluster.state("node2"), cluster.gres("node2")) == ("idle", ["gpu:medium:3"])
    assert not lab["node1"].exists("/etc/systemd/system/slicewise-slurm.service")
    assert "NodeName=shapes-node1 State=FUTURE\n" in cluster.head.read(INCLUDE)
