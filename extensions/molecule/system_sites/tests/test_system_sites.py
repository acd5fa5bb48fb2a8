"""Five running clusters are adopted under their jobs. Each is written in the manner of published ones."""

import re

import pytest
from gpusim import files
from lab.commands import wait_until
from running_site import RunningSite

SPLIT_FIRST = [{"gpus": [0], "instances": {"3g": 2}}]


def test_bare_counts_in_each_hosts_own_files(lab):
    site = RunningSite(lab, "counts")
    site.configure()
    lab["cpu1"].run("rm /etc/slurm/gres.conf")
    accounting = lab.scenario.parent / "system_slurm/files"
    for path in ("etc/mysql/conf.d/lab.cnf", "etc/slurm/slurmdbd.conf"):
        site.head.write(f"/{path}", (accounting / "head" / path).read_text())
    site.head.run((accounting / "accounting.sh").read_text() + "rm /etc/slurm/slicewise.conf")
    site.start()
    site.submit("-w gpu1 --gres=gpu:1", "-w gpu2 --gres=gpu:2", "-w cpu1 -c 8 -L solver:1")

    site.head.run("scontrol update PartitionName=batch MaxTime=60; scontrol update NodeName=cpu1 Weight=4")
    site.head.run("echo DownNodes=gpu2 Reason=psu >>/etc/slurm/slurm.conf")
    blocked = site.adopt(fails=True).output
    assert "partition batch would have MaxTime=UNLIMITED in place of MaxTime=60 minutes" in blocked
    assert "node cpu1 would have Weight=1 in place of Weight=4" in blocked
    assert "node gpu2 would have State=DOWN" in blocked
    site.head.run("sed -i /DownNodes/d /etc/slurm/slurm.conf")
    site.head.run("scontrol update PartitionName=batch MaxTime=INFINITE; scontrol update NodeName=cpu1 Weight=1")

    before = site.files()
    assert "\n+Include slicewise.conf\n" in site.apply("--check", "--diff").output
    assert site.files() == before
    original = site.head.read("/etc/slurm/slurm.conf")
    assert site.take_over()["slurm_gres_types"] == {"a100": "no type"}
    assert site.head.output("cat /etc/slurm/slurm.conf.before-slicewise-*") == original.strip()
    assert len({host.output("cat /etc/slurm/slurm.conf /etc/slurm/slicewise.conf") for host in site.hosts}) == 1
    assert "license/solver" in site.slurm("scontrol show config")
    assert {site.given("-w gpu1 --gres=gpu:1"), lab["gpu1"].output("cat /tmp/given-*")} == {"0", "1"}

    before = site.files()
    assert not any(counts["changed"] for counts in site.apply(slurm_gres_take_over=False).recap.values())
    assert site.files() == before


def test_configless_with_defaults_and_shards_that_follow_a_change(lab):
    site = RunningSite(lab, "configless")
    site.split()
    site.configure([site.head])
    for host in site.hosts[1:]:
        host.write("/etc/default/slurmd", 'SLURMD_OPTIONS="--conf-server head"\n')
    site.start()
    site.submit("-w gpu1 --gres=gpu:nvidia_a100_3g.40gb:1", "-w gpu2 --gres=shard:2", "-w cpu1 -c 64 --mem=900")
    assert site.take_over()["slurm_gres_types"] == {"a100": "a100-sxm4", "3g.40gb": "nvidia_a100_3g.40gb"}

    site.end_jobs_on("gpu1")
    unconfined = {"limit": "gpu1", "fails": True, "slurm_gres_allow_unconfined": False}
    assert "would have shards or MPS on slices" in site.apply(mig_layout_override=SPLIT_FIRST, **unconfined).output
    assert lab["gpu1"].simulator.journal() == []
    waiting = site.slurm("sbatch --parsable --hold --gres=gpu:a100-sxm4:1 --wrap=true")
    planned = site.apply("--check", mig_layout_override=SPLIT_FIRST)
    assert f"loses gpu:a100-sxm4, which no node keeps. Jobs wait for it: {waiting} (user tester)" in planned.output
    site.apply(limit="gpu1", mig_layout_override=SPLIT_FIRST, slurm_gres_cores=True)
    assert site.running() == site.jobs
    assert re.search(r"Gres=gpu:nvidia_a100_3g.40gb:4\S*,shard:\S*12", site.slurm("scontrol show node gpu1"))
    assert site.given("-w gpu1 --gres=shard:1").isdigit()


def test_slices_listed_by_hand_come_back_after_a_reboot(lab):
    site = RunningSite(lab, "listed")
    site.split()
    node = lab["gpu1"]
    minors = [files.gi_minor(1, instance["id"]) for instance in node.simulator.gpus()[1]["instances"]]
    first, second = (",".join(map(files.capability_node, (minor, minor + 1))) for minor in minors)
    site.configure(first_slice=first, second_slice=second)
    site.start()
    site.submit("-w n01 --gres=gpu:half:1", "-w n02 --gres=gpu:big:1")
    assert site.take_over()["slurm_gres_node_options"]["Sockets"] == 8
    assert site.given("-w n01 --gres=gpu:half:1") != node.output("cat /tmp/given-*")

    site.end_jobs_on("n01")
    layouts, lines = node.simulator.layouts(), node.read("/etc/slurm/gres.conf")
    site.head.run("scontrol update NodeName=n01 State=DRAIN Reason=reboot")
    node.reboot()
    site.head.run("scontrol update NodeName=n01 State=RESUME")
    assert (node.simulator.layouts(), node.read("/etc/slurm/gres.conf")) == (layouts, lines)
    assert site.given("-w n01 --gres=gpu:half:2") == "1,2"


def test_a_prefix_of_its_own_in_a_shared_folder(lab):
    site = RunningSite(lab, "prefix")
    site.head.run("rm -rf /shared/slurm")
    site.configure([site.head], "/shared/slurm/etc")
    site.move_to("/shared/slurm")
    site.start()
    site.submit("-w gpu1 --gres=gpu:1", "-w gpu2 --gres=gpu:1")
    # The lab's shared folder is no network file system, so adopt cannot tell.
    found = site.take_over(slurm_gres_shared_config=True)
    assert (found["slurm_gres_bin_dir"], found["slurm_gres_config_dir"]) == ("/shared/slurm/bin", "/shared/slurm/etc")
    assert {site.given("-w gpu1 --gres=gpu:1"), lab["gpu1"].output("cat /tmp/given-*")} == {"0", "1"}

    site.end_jobs_on("gpu1")
    change = {"mig_layout_override": SPLIT_FIRST, "slurm_gres_allow_unconfined": True, "slurm_gres_types": {}}
    site.apply(limit="gpu1", slurm_gres_shared_config=True, **change)
    assert site.given("-w gpu1 --gres=gpu:3g.40gb:1").isdigit()
    assert site.running() == site.jobs


def test_one_server_whose_shards_are_tied_to_a_gpu(lab):
    site = RunningSite(lab, "one_box", hosts=["gpu1"])
    site.configure()
    site.start()
    site.submit("--gres=shard:3")
    site.take_over()

    refused = site.apply(fails=True, mig_layout_override=SPLIT_FIRST)
    assert "(Name=shard Count=8 File=/dev/nvidia0) is tied to devices" in refused.output
    assert (site.running(), site.head.simulator.journal()) == (site.jobs, [])


def test_a_drain_by_a_health_check_is_never_released_though_it_has_our_reason(lab):
    """Only without slurmdbd does Slurm keep the reason of a node that returns to service."""
    site = RunningSite(lab, "one_box", hosts=["gpu1"])
    site.configure()
    site.head.run("sed -i -E 's/,(shard|mps)[:0-9]*//g; /^Name=/d' /etc/slurm/slurm.conf /etc/slurm/gres.conf")
    site.start()
    site.adopt()
    wanted = {"mig_layout_override": [{"on_demand": "3g, 7g", "instances": {"7g": 1}}]}

    def node():
        return site.slurm("sinfo -hN --format='%T %E'").replace("*", "")

    def fail_health_check():
        """As LBNL's Node Health Check does."""
        reason = node().partition(" ")[2]
        site.head.run(
            f"scontrol update State=DRAIN NodeName=gpu1 Reason='{'NHC: sick' if reason == 'none' else reason}'"
        )

    site.apply(**wanted)
    fail_health_check()
    assert node() == "drained NHC: sick"

    if site.slurm("sinfo --version").split()[1] >= "26.05":
        pytest.skip("This Slurm clears the reason of an idle node that returns to service.")

    # So release 1.2.0 left a node after a pass.
    stale = "slicewise: reshaping for waiting jobs"
    site.head.run(f"scontrol update NodeName=gpu1 Reason='{stale}'; scontrol update NodeName=gpu1 State=UNDRAIN")
    assert node() == f"idle {stale}"
    fail_health_check()
    lab.playbook("slicewise.gpu.rebalance", "-i", site.file, limit="gpu1", variables=wanted)
    assert "A health check or Slurm may have kept an old reason" in site.apply(**wanted).output
    assert node() == f"drained {stale}"

    site.head.run("scontrol update NodeName=gpu1 State=RESUME")
    wait_until(lambda: site.states() == {"gpu1": "idle"}, "the node to answer")
    site.apply(**wanted)
    assert node() == "idle none"

    # An administrator lifts a drain that is on record, and the node then falls sick.
    site.submit("--gres=gpu:1")
    site.apply(fails=True, gpu_slurm_keep_drained=True, mig_layout_override="all-3g.40gb")
    site.head.run("sleep 1; scontrol update NodeName=gpu1 State=RESUME")
    fail_health_check()
    site.apply(**wanted)
    assert node() == "draining slicewise: changing GPUs"
