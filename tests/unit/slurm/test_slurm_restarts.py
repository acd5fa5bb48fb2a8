"""When slurmctld and slurmd are restarted, and when they must not be."""

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Busy
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.host import host_path
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import controller, copies, node
from gpusim import files
from slurmsim import DATABASE, Killed


def test_a_new_weight_or_partition_needs_no_drain(site):
    site.apply()
    site.slurm.nodes["n1"].jobs = ["7"]
    site.slurm.changes.clear()
    site.apply(settings={"node_options": {"Weight": 5}}, partitions=[{"name": "p"}])
    assert site.slurm.changes == ["restart slurmctld", "reload slurmd"]


@pytest.mark.parametrize(("state", "jobs"), [("IDLE", []), ("MIXED+DRAIN", ["7"])])
def test_the_gres_of_a_node_in_use_is_never_published(site, state, jobs):
    site.apply()
    site.slurm.add("n1", state, "why", site.slurm.nodes["n1"].gres, jobs)
    site.host.seed(0, "7g@0")
    before = site.files()
    assert site.publish()["hosts"]["n1"]["status"] == "busy"
    assert site.files() == before


def test_slurmd_is_not_stopped_under_a_job_step(site):
    files.add_process(host_path("/"), 77, "slurmstepd", None, [], title="slurmstepd: [12.batch]")
    with pytest.raises(Busy, match="jobs 12"):
        node.stop(site.request(), False)
    assert "slurmd" in site.slurm.active


def test_a_restart_that_would_lose_a_node_is_refused(site):
    site.slurm.add("n2", "MIXED", gres="gpu:a100:8", jobs=["7"])
    assert "no file defines it" in site.refusal()


def test_a_restart_that_would_lose_a_partition_with_jobs_is_refused(site):
    site.options["partitions"] = [{"name": "hopper"}]
    site.slurm.waiting_in = ["cpu", "hopper"]
    site.configure("PartitionName=cpu\n")
    assert "partition hopper has jobs" in site.refusal()
    site.slurm.put("etc/slurm/slicewise.conf", "PartitionName=hopper Nodes=n[1-2]\n")
    site.apply()
    assert site.lines()[-1] == "PartitionName=hopper Nodes=n1,n2"


def test_a_restart_that_would_load_another_nodes_new_gres_is_refused(site):
    site.slurm.add("n2", "MIXED", gres="gpu:a100:8(S:0)", jobs=["7"])
    site.configure("NodeName=n2 Gres=gpu:8\n")
    assert site.plan()["status"] == "differs"
    site.configure("NodeName=n2 Gres=gpu:4\n")
    assert site.publish()["hosts"]["n1"]["status"] == "busy"
    assert site.slurm.changes == []


def test_a_configless_node_writes_nothing_and_fetches_by_a_restart(site):
    site.slurm.put("etc/default/slurmd", 'SLURMD_OPTIONS="--conf-server head"\n')
    assert "enable_configless" in site.refusal()
    site.slurm.put("run/slurm/conf/slicewise.conf", "old")
    assert [copies.converge("new", site.slurm.folder, False, False, False)["changed"] for _run in range(2)] == [
        True,
        False,
    ]
    assert (site.slurm.changes, site.slurm.read("slicewise.conf")) == (["restart slurmd"], "")


def test_a_controller_that_does_not_start_gets_its_files_back(site):
    site.apply()
    before = site.files()
    site.slurm.fatal = "Weight"
    found = site.publish(settings={"node_options": {"Weight": 5}})["hosts"]["n1"]
    assert found["status"] == "broken"
    assert "fatal: the file is wrong" in found["summary"]
    assert site.files() == before
    assert "slurmctld" in site.slurm.active


def test_a_run_killed_before_the_restart_leaves_it_owed(site):
    def kill(argv):
        if "restart" in argv:
            raise Killed

    site.apply()
    site.options["cluster"] = {"other_gres_types": ["shard"]}
    site.slurm.before_call = kill
    with pytest.raises(Killed):
        site.publish()
    site.slurm.before_call = lambda argv: None
    site.slurm.changes.clear()
    site.apply()
    assert site.slurm.changes == ["restart slurmctld", "reload slurmd"]


def test_a_stopped_controller_is_started_only_for_a_cluster_without_gpu_nodes(site):
    site.slurm.active.clear()
    site.apply()
    site.slurm.active.discard("slurmctld")
    assert site.plan()["status"] == "broken"


def test_a_node_that_a_health_check_drained_under_a_stale_reason_of_ours_stays_drained(site):
    site.apply()
    site.slurm.nodes["n1"].reason = "slicewise: changing GPUs"
    site.slurm.fail_health_check("n1")
    plan = site.plan()
    assert (plan["status"], plan["held"]) == ("converged", False)
    assert "health check" in plan["notes"][0]
    site.apply(settings={"types": {"a100": "a100-sxm4"}})
    assert site.slurm.state("n1") == ("IDLE+DRAIN", "slicewise: changing GPUs")


def test_a_stale_reason_of_ours_is_taken_off_a_node_in_service(site):
    site.apply()
    site.slurm.keeps_reasons, site.slurm.nodes["n1"].reason = True, "slicewise: changing GPUs"
    plan = site.apply()
    assert (plan["held"], plan["awaits_release"], plan["disruptive"], plan["drift"]) == (True, True, False, ["reason"])
    assert site.slurm.state("n1") == ("IDLE", "none")


def test_every_command_is_told_where_slurm_lives(site):
    site.configure(DATABASE)
    site.slurm.folder = site.slurm.folder.replace(site.slurm.put("opt/slurm/bin/sinfo", "").parents[1] / "conf")
    site.apply(cluster={"config_dir": "/opt/slurm/conf", "bin_dir": "/opt/slurm/bin", "qos": {"fair": {}}})
    assert {program for program, _given in site.slurm.environments} == {"scontrol", "squeue", "sacctmgr", "slurmd"}
    for _program, given in site.slurm.environments:
        assert str(site.slurm.root / "opt/slurm/sbin") in given["PATH"].split(":")
    files = [given["SLURM_CONF"] for _program, given in site.slurm.environments]
    assert len([file for file in files if file != str(site.slurm.folder / "slurm.conf")]) == 2  # The two drafts.


def test_a_line_goes_back_although_slurmctld_never_showed_its_new_gres(site):
    site.apply()
    before, shown = site.lines(), site.slurm.nodes["n1"].gres
    site.slurm.add("n1", "IDLE+DRAIN", "why", shown)
    site.publish(settings={"types": {"a100": "a100-sxm4"}})
    site.slurm.nodes["n1"].gres = shown
    controller.converge([site.report()], "restored", False)
    assert site.lines() == before
