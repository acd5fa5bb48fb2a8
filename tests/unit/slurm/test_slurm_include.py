"""slicewise.conf, and how it fits with the site's own files."""

import re

import pytest
from slurmsim import DATABASE


def test_a_new_node_gets_its_lines_with_one_restart(site):
    site.configure(DATABASE)
    site.options["cluster"] = {"other_gres_types": "shard", "other_tres": ["license/x"]}
    site.apply(settings={"node_options": {"Features": ["a", "b#1"], "gres": "shard:8", "boards": None, "cpus": 60}})
    assert site.lines() == [
        "GresTypes=gpu,shard",
        "AccountingStorageTRES=gres/gpu,gres/gpu:1g.10gb,gres/gpu:3g.40gb,gres/gpu:a100,license/x",
        "NodeName=n1 cpus=60 SocketsPerBoard=2 CoresPerSocket=16 ThreadsPerCore=2 RealMemory=506880 "
        r"Features=a,b\#1 Gres=gpu:a100:1,gpu:1g.10gb:1,gpu:3g.40gb:1,shard:8",
    ]
    assert site.lines("gres.conf") == ["NodeName=n1 AutoDetect=nvml # slicewise.gpu 1"]
    steps = [re.sub(r"update .*State=(\w+).*", r"\1", change) for change in site.slurm.changes]
    assert steps == ["stop slurmd", "restart slurmctld", "DRAIN", "restart slurmd", "UNDRAIN"]


def test_without_slurmdbd_no_gpu_is_tracked(site):
    site.apply()
    assert "AccountingStorageTRES" not in site.slurm.read("slicewise.conf")


def test_a_batch_is_one_restart_and_a_later_one_keeps_its_entries(site):
    site.publish("n10", "n2", partitions=[{"name": "p"}])
    assert site.slurm.changes == ["restart slurmctld"]
    others = site.lines()[1:3]
    assert others[0].startswith("NodeName=n2 NodeHostname=n1 ")
    site.apply(partitions=[{"name": "p"}])
    assert site.lines()[2:] == [*others, "PartitionName=p Nodes=n1,n2,n10"]


@pytest.mark.parametrize(("memory", "status"), [(511000, "converged"), (513000, "converged"), (400000, "differs")])
def test_a_little_more_or_less_memory_is_no_drift(site, memory, status):
    site.apply()
    site.slurm.memory = memory
    assert site.plan()["status"] == status


def test_lines_that_a_site_moved_in_stay_until_their_nodes_turn(site):
    moved = "NodeName=DEFAULT CPUs=8\r\nnodename=n[1-2] \\\r\n  NodeAddr=10.0.0.[1-2] Gres=gpu:2 # old\r\n"
    site.slurm.put("etc/slurm/slicewise.conf", moved)
    site.slurm.add("n1", gres="gpu:2")
    site.slurm.add("n2", "MIXED", gres="gpu:2", jobs=["7"])
    site.apply(settings={"node_options": {"NodeAddr": "10.0.0.1"}})
    assert site.lines()[-2] == "NodeName=n2 CPUs=8 NodeAddr=10.0.0.2 Gres=gpu:2"


def test_the_keys_of_a_moved_line_stay_beneath_the_options(site):
    keys = "Sockets=2 State=UNKNOWN NodeAddr=10.0.0.1 Feature=ib Weight=3"
    site.slurm.put("etc/slurm/slicewise.conf", f"NodeName=n1 {keys} Gres=gpu:2,nvme:1\n")
    gres = "Gres=gpu:a100:1,gpu:1g.10gb:1,gpu:3g.40gb:1,nvme:1"
    site.apply(settings={"node_options": {"Features": "eth", "Weight": None}})
    assert site.lines()[-1] == f"NodeName=n1 Sockets=2 State=UNKNOWN NodeAddr=10.0.0.1 {gres} Features=eth"
    site.apply()
    assert site.lines()[-1] == f"NodeName=n1 {keys} {gres}"


def test_moved_resources_that_are_not_gpus_stay(site):
    site.configure(DATABASE)
    site.slurm.put("etc/slurm/slicewise.conf", "GresTypes=shard,gpu\nAccountingStorageTRES=gres/shard,license/x\n")
    site.apply()
    assert site.lines()[0] == "GresTypes=gpu,shard"
    assert site.lines()[1].endswith(",gres/shard,license/x")


def test_a_node_that_the_sites_partition_awaits_gets_a_placeholder(site):
    site.configure("NodeName=cpu1 CPUs=2\nNodeSet=set Nodes=cpu1\nPartitionName=all Nodes=n[1-2],set\n")
    site.apply()
    assert site.lines()[2:] == ["NodeName=n2 State=FUTURE"]


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("slurm.conf", "grestypes = gpu"),
        ("slurm.conf", "AccountingStorageTRES=gres/gpu"),
        ("slurm.conf", "NodeName=n[0-3] CPUs=2"),
        ("slurm.conf", "PartitionName=p Nodes=ALL"),
        ("test.conf", "NodeName=n1"),
        ("gres.conf", "Name=gpu File=/dev/nvidia0"),
        ("gres.conf", "NodeName=n[1-2] AutoDetect=off"),
        ("slicewise.conf", "SelectType=select/linear"),
        ("slicewise.conf", "PartitionName=p Nodes=all"),
    ],
)
def test_what_is_defined_elsewhere_is_reported_with_its_line(site, file, line):
    site.configure(f"{DATABASE}include %c.conf\n")
    path = site.slurm.folder / file
    earlier = path.read_text() if path.exists() else ""
    path.write_text(f"{earlier}# NodeName=n1\n\n{line} # why\n")
    number = earlier.count("\n") + 3
    assert f"{path} line {number} ({line})" in site.refusal(partitions=[{"name": "p"}])


def test_a_slurm_conf_without_the_include_is_refused(site):
    site.slurm.put("etc/slurm/slurm.conf", "PluginDir=/plugins\n#Include slicewise.conf\n")
    assert "add the line `Include slicewise.conf`" in site.refusal()


def test_a_newer_format_is_left_alone(site):
    site.slurm.put("etc/slurm/slicewise.conf", "# Written by the slicewise.gpu Ansible collection, format 3.\n")
    assert "Upgrade" in site.refusal()


def test_a_site_that_writes_its_own_lines(site):
    site.options["cluster"] = {"manage_include": False}
    site.configure("GresTypes=gpu\nNodeName=n1 Gres=gpu:a100:2\n")
    assert "needs Gres=gpu:a100:1,gpu:1g.10gb:1,gpu:3g.40gb:1" in site.refusal()
    assert site.plan(cluster={"manage_include": False, "config_tasks": "/site.yml"})["status"] == "differs"
    site.configure("GresTypes=gpu\nNodeName=n1 Gres=gpu:3g.40gb:1,gpu:1g.10gb:1,gpu:a100:1\n")
    site.apply()
    assert site.slurm.read("slicewise.conf") == ""
    assert site.slurm.changes.count("restart slurmctld") == 1


def test_a_host_whose_driver_is_broken_keeps_its_entry(site):
    site.apply()
    before = site.files()
    site.host.configure_gpu(0, lost=True)
    assert site.publish()["hosts"]["n1"]["status"] == "broken"
    assert site.files() == before
