"""A restart of slurmctld changes nothing that the run does not own."""

from dataclasses import replace

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base import hostlists
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import candidate, forecast
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm.config import Config
from hypothesis import given
from hypothesis import strategies as st

SITE = "NodeName=cpu[1-2] RealMemory=990 Features=b,a\nPartitionName=cpu Nodes=cpu[1-2] AllowGroups=ml\n"
WEIGHT = {"settings": {"node_options": {"Weight": 5}}}


@pytest.fixture
def site(site):
    site.configure(SITE)
    site.slurm.load()
    site.apply()
    site.slurm.changes.clear()
    return site


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("990", "1", "node cpu[1-2] would have RealMemory=1 in place of RealMemory=990"),
        (" Features=b,a", "", "AvailableFeatures= in place of AvailableFeatures=a,b"),
        ("AllowGroups=ml", "", "partition cpu would have AllowGroups=ALL in place of AllowGroups=ml"),
        ("990", "990 MemSpecLimit=400", "node cpu[1-2] would have MemSpecLimit=400"),
        ("990", "990 State=DRAIN", "node cpu[1-2] would have State=DRAIN in place of State=IDLE"),
        ("PartitionName=", "DownNodes=cpu2 Reason=psu\nPartitionName=", "node cpu2 would have State=DOWN"),
        ("PartitionName=cpu", "PartitionName=other", "partition cpu would be removed"),
    ],
)
def test_somebody_elses_waiting_edit_is_not_loaded(site, old, new, told):
    site.configure(SITE.replace(old, new))
    assert site.plan()["status"] == "converged"
    assert told in site.refusal(**WEIGHT)


def test_what_was_set_with_scontrol_is_not_forgotten(site):
    site.slurm.partitions["cpu"]["State"] = "DRAIN"
    site.slurm.nodes["n1"].fields["AvailableFeatures"] = "flaky"
    summary = site.refusal(**WEIGHT)
    assert "State=UP in place of State=DRAIN" in summary
    assert "node n1 would have AvailableFeatures=" in summary


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("", "Exclusive=NO OverSubscribe=NO"),
        ("ExclusiveUser=YES OverSubscribe=YES", "Exclusive=USER OverSubscribe=YES:4"),
        ("ExclusiveUser=YES Exclusive=none Shared=EXCLUSIVE", "Exclusive=NO OverSubscribe=NO"),
        ("ExclusiveUser=YES ExclusiveTopo=YES OverSubscribe=FORCE", "Exclusive=TOPO OverSubscribe=NO"),
        ("Exclusive=node OverSubscribe=FORCE", "Exclusive=NODE OverSubscribe=NO"),
        ("Exclusive=USER OverSubscribe=EXCLUSIVE", "Exclusive=NODE OverSubscribe=NO"),
        # As releases before 26.05 print it.
        ("OverSubscribe=EXCLUSIVE", "ExclusiveUser=NO OverSubscribe=EXCLUSIVE"),
        ("ExclusiveTopo=YES OverSubscribe=FORCE", "ExclusiveTopo=YES OverSubscribe=FORCE:4"),
    ],
)
def test_who_may_share_a_partition_s_nodes_is_compared_in_each_release_s_words(site, line, printed):
    site.configure(SITE.replace("AllowGroups=ml", f"AllowGroups=ml {line}"))
    live = site.slurm.partitions["cpu"]
    live.update(word.split("=") for word in printed.split())
    assert site.plan(**WEIGHT)["status"] == "differs"
    key = "Exclusive" if "Exclusive" in live else "OverSubscribe"
    live[key] = "NODE" if live[key] == "NO" else "NO"
    assert f"in place of {key}={live[key]}" in site.refusal(**WEIGHT)


def test_a_state_that_slurm_keeps_is_no_obstacle(site):
    site.configure(f"ReconfigFlags=KeepPartState\n{SITE}")
    site.slurm.partitions["cpu"]["State"] = "DRAIN"
    assert site.plan(**WEIGHT)["status"] == "differs"
    site.slurm.release = "23.02.7"
    assert "State=DRAIN" in site.refusal(**WEIGHT)


def test_a_change_to_a_partition_that_slurm_would_ignore_is_refused(site):
    site.configure(f"ReconfigFlags=KeepPartInfo\n{SITE}")
    site.apply(partitions=[{"name": "p"}])
    site.slurm.changes.clear()
    assert "would ignore the change" in site.refusal(partitions=[{"name": "p", "allow_groups": "ml"}])


def test_an_addition_is_named_and_loaded(site):
    site.configure(f"{SITE}PartitionName=new Nodes=n1\n")
    assert site.apply(**WEIGHT)["notes"] == ["needs a restart of slurmctld, at which partition new would be added"]


def test_an_edit_of_ours_that_reached_another_node_would_be_refused(site, monkeypatch):
    our_file = candidate.our_file
    monkeypatch.setattr(candidate, "our_file", lambda *given: replace(our_file(*given), defaults={"MemSpecLimit": "9"}))
    assert "node cpu[1-2] would have memspeclimit=9" in site.refusal(**WEIGHT)


def test_a_change_that_was_not_foreseen_takes_the_files_back_and_is_named(site):
    site.slurm.partitions["cpu"]["SelectTypeParameters"] = "CR_CORE"
    before = site.files()
    found = site.publish(**WEIGHT)["hosts"]["n1"]
    assert "partition cpu has SelectTypeParameters=NONE, not CR_CORE" in found["summary"]
    assert (found["status"], site.files()) == ("broken", before)


def test_waiting_jobs_are_named_when_their_type_goes(site):
    site.slurm.waiting_for = {"11": "gpu:1g.10gb:1", "12": "gpu:a100:1", "13": "gpu:3g.40gb=1", "14": "gpu:2"}
    site.slurm.add("n2", gres="gpu:3g.40gb:1")
    site.configure(f"{SITE}NodeName=n2 Gres=gpu:3g.40gb:1\n")
    assert site.plan(**site.coming("all-disabled"))["notes"] == [
        "loses gpu:1g.10gb, which no node keeps. Jobs wait for it: 11 (user ml)"
    ]


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("90:01", 91), ("1:30:00", 90), ("2-0", 2880), ("1-1:30", 1530), ("1-00:00:30", 1441)],
)
def test_a_time_has_one_spelling(text, minutes):
    assert forecast.partition_fields({"MaxTime": text})["MaxTime"] == f"{minutes} minutes"


@pytest.mark.parametrize(
    ("keys", "shape"),
    [
        ({}, (1, 1, 1, 1)),
        ({"CPUs": "64"}, (64, 64, 1, 1)),
        ({"CPUs": "64", "Procs": "32", "Sockets": "2", "CoresPerSocket": "16", "ThreadsPerCore": "2"}, (64, 2, 16, 2)),
        ({"cpus": "60", "SocketsPerBoard": "2", "Sockets": "4", "CoresPerSocket": "16"}, (32, 2, 16, 1)),
    ],
)
def test_a_topology_is_completed_as_slurm_does(keys, shape):
    assert forecast.topology(keys) == shape


def test_a_partition_has_the_nodes_of_its_sets(site):
    site.configure(f"{SITE}NodeSet=fast Feature=a\nPartitionName=DEFAULT Nodes=fast,n1\nPartitionName=p\n")
    assert forecast.partitions(Config(site.slurm.folder))["p"]["Nodes"] == "cpu[1-2],n1"


@given(st.lists(st.from_regex(r"(n|r1n|10\.0\.0\.)?0?(9|10|11|98|99|100)?(-ib)?", fullmatch=True).filter(bool)))
def test_a_compressed_list_has_the_same_names_in_the_same_order(names):
    assert hostlists.expand(hostlists.compress(names)) == names
