"""Slurm's part in a pass of rebalance: its queue, the placeholder node, and the drain of an idle node."""

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Busy
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import drains, queue
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm.settings import PASS_REASON
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.queues import slurm as source
from ansible_collections.slicewise.gpu.plugins.plugin_utils._variables import Variables
from slurmsim import Slurm

LAYOUT = [{"gpus": [1], "on_demand": ["1g", "3g", "7g"]}]
HARDWARE = {"CPUTot": 8, "CPUAlloc": 0, "RealMemory": 4096, "AllocMem": 0, "GresUsed": "gpu:1g.10gb:0(IDX:N/A)"}


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    cluster = Slurm(tmp_path, monkeypatch)
    cluster.partitions = {"all": {"State": "UP"}, "fast": {"State": "UP"}, "shut": {"State": "DOWN"}}
    for name, partitions, features in (("n1", "all,shut", "ib,big"), ("n2", "all,fast", "ib")):
        node = cluster.add(name, gres="gpu:1g.10gb:7(S:0)")
        node.fields = {**HARDWARE, "Partitions": partitions, "AvailableFeatures": features}
    return cluster


def read(slurm, *jobs, **variables):
    slurm.queue = [{"JobID": str(n), "tres-per-node": "gres/gpu:3g.40gb", **job} for n, job in enumerate(jobs, 1)]
    hosts = {name: Variables({"inventory_hostname_short": name, **variables.get(name, {})}) for name in slurm.nodes}
    return source.read(queue.read_queue({"config_dir": None, "bin_dir": None}), hosts)


@pytest.mark.parametrize(
    ("fields", "slices", "nodes", "count"),
    [
        ({"tres-per-node": "gres/gpu:1g.10gb+me:2,gres/gpu:3g.40gb"}, {"1g.10gb+me": 2, "3g.40gb": 1}, 1, 1),
        ({"tres-per-node": "N/A", "tres-per-job": "gres:gpu:1g.10gb:4", "NumNodes": "2-4"}, {"1g.10gb": 2}, 2, 1),
        ({"tres-per-node": "N/A", "tres-per-task": "cpu=2,gres/gpu:1g.10gb=1", "NumTasks": "3"}, {"1g.10gb": 3}, 1, 1),
        ({"ArrayTaskID": "1-9:2,20"}, {"3g.40gb": 1}, 1, 6),
        ({"ArrayJobID": "7", "ArrayTaskID": "2-1000000%3"}, {"3g.40gb": 1}, 1, 2),
        ({"Reason": "ReqNodeNotAvail, May be reserved for other job", "Name": "a|\n1|PENDING|"}, {"3g.40gb": 1}, 1, 1),
    ],
)
def test_each_way_to_ask_is_read(slurm, fields, slices, nodes, count):
    (job,) = read(slurm, fields, {"State": "RUNNING", "ArrayJobID": "7"}, {"tres-per-node": "N/A"}).jobs
    assert (job.slices, job.nodes, job.count, job.ignored_because) == (slices, nodes, count, None)


@pytest.mark.parametrize(
    "fields",
    [
        *({"Reason": reason} for reason in ("JobHeldUser", "QOSMaxGRESPerUser", "Licenses", "PartitionTimeLimit")),
        {"Reason": "ReqNodeNotAvail, Reserved for maintenance"},
        {"Reason": "Requested topology configuration is not available"},
        *({"EligibleTime": time} for time in ("N/A", "99999999999")),
        {"Dependency": "afterok:1(unfulfilled)"},
        {"Reservation": "course"},
        {"ArrayJobID": "7", "ArrayTaskID": "2-5%1"},
        {"Feature": "[ib*1&big*1]"},
        *({"tres-per-node": f"gres/gpu:{kind}"} for kind in ("3", "a100:1", "3g:1")),
    ],
)
def test_a_job_that_waits_for_more_than_a_slice_does_not_count(slurm, fields):
    assert read(slurm, fields, {"State": "RUNNING", "ArrayJobID": "7"}).jobs[0].ignored_because


@pytest.mark.parametrize(
    ("fields", "hosts"),
    [
        ({}, {"n1", "n2"}),
        ({"Partition": "fast,shut"}, {"n2"}),
        ({"ReqNodes": "n2"}, {"n2"}),
        ({"ExcNodes": "n[2-9]"}, {"n1"}),
        ({"Feature": "ib&big"}, {"n1"}),
        ({"Feature": "big|ib"}, {"n1", "n2"}),
    ],
)
def test_a_job_counts_only_where_it_could_run(slurm, fields, hosts):
    assert read(slurm, fields).jobs[0].hosts == hosts


def test_a_job_that_names_only_some_of_its_nodes_does_not_count(slurm):
    assert "only some" in read(slurm, {"ReqNodes": "n2", "NumNodes": "2"}).jobs[0].ignored_because


def test_types_follow_each_node_s_own_names(slurm):
    renamed = {"slurm_gres_types": {"3g.40gb": "big"}}
    found = read(slurm, {}, {"tres-per-node": "gres/gpu:big:1"}, n1=renamed)
    assert (found.jobs[0].hosts, found.jobs[1].ignored_because) == ({"n2"}, None)
    assert (found.nodes["n1"].aliases, found.nodes["n2"].aliases) == ({"big": "3g.40gb"}, {})


def test_a_job_needs_cpus_and_memory_or_the_whole_node(slurm):
    slurm.nodes["n1"].base = "MIXED"
    slurm.nodes["n1"].fields.update(CPUAlloc=6, AllocMem=1024, GresUsed="gpu:1g.10gb:3(IDX:0,2-3)")
    found = read(slurm, {"NumCPUs": "4", "MinMemory": "1G", "tres-alloc": "cpu=4,mem=4G"}, {"OverSubscribe": "NO"})
    (sharing, alone), (used, empty) = (job.needs for job in found.jobs), (node.room for node in found.nodes.values())
    assert (sharing["cpus"], sharing["memory"], used["cpus"], used["memory"]) == (4, 4096, 2, 3072)
    assert sharing["shares"] <= used["shares"] < alone["shares"] <= empty["shares"]
    assert found.nodes["n1"].idle == {"1g.10gb": 4}


@pytest.mark.parametrize(
    ("release", "fields", "is_alone"),
    [
        *(("25.11.7", {"OverSubscribe": word}, False) for word in ("OK", "YES", "USER", "MCS")),
        *(("25.11.7", {"OverSubscribe": word}, True) for word in ("NO", "TOPO")),
        *(("26.05.5", {"OverSubscribe": "NO", "Exclusive": word}, False) for word in ("NO", "USER", "MCS")),
        *(("26.05.5", {"OverSubscribe": "NO", "Exclusive": word}, True) for word in ("NODE", "TOPO")),
        ("27.05.0", {"OverSubscribe": "NO", "Exclusive": "NO"}, False),
    ],
)
def test_each_release_has_its_own_column_for_a_job_that_wants_a_whole_node(slurm, release, fields, is_alone):
    slurm.release, calls = release, []
    slurm.before_call = calls.append
    found = read(slurm, fields)
    assert (7 * found.jobs[0].needs["shares"] > found.nodes["n1"].room["shares"]) == is_alone
    assert ("Exclusive" in str(calls)) == ("Exclusive" in fields)


@pytest.mark.parametrize(
    "reason",
    [
        "Required nodes lack available resources",
        "Required nodes do not fit topology",
        "No suitable topology unit found",
        "No suitable topology unit found for segment",
        "Insufficient resources in topology unit",
        "Weight-based selection could not satisfy request within topology unit",
        "Exceeded maximum node limit during topology allocation",
        "No available nodes in topology",
    ],
)
def test_a_topology_plugin_s_words_for_a_lack_of_resources_count(slurm, reason):
    assert read(slurm, {"Reason": reason}).jobs[0].ignored_because is None


@pytest.mark.parametrize(
    ("state", "reason", "jobs", "seen"),
    [
        ("IDLE", "", [], (False, False, False)),
        ("IDLE", "", [{"State": "SUSPENDED", "NodeList": "n[1-2]"}], (True, False, False)),
        ("IDLE+COMPLETING", "", [], (True, False, False)),
        ("IDLE+DRAIN", "slicewise: changing GPUs", [], (False, True, False)),
        ("IDLE+RESERVED", "", [], (False, True, False)),
        ("IDLE+DRAIN", PASS_REASON, [], (False, True, False)),
    ],
)
def test_only_an_empty_node_in_service_may_be_reshaped(slurm, state, reason, jobs, seen):
    slurm.add("n1", state, reason).fields = HARDWARE
    node = read(slurm, *jobs).nodes["n1"]
    assert (bool(node.frozen), bool(node.closed), node.unfinished) == seen


def test_a_node_that_a_pass_left_drained_is_unfinished(slurm):
    slurm.add("n1").fields = HARDWARE
    drains.drain_idle("n1", PASS_REASON, None, False)
    node = read(slurm).nodes["n1"]
    assert (node.closed, node.unfinished) == (None, True)


@pytest.mark.parametrize(
    "found", [{"jobs": ["7"]}, {"state": "IDLE+COMPLETING"}, {"state": "IDLE+DRAIN", "reason": "slicewise: apply"}]
)
def test_a_node_that_is_not_idle_is_not_drained(slurm, found):
    slurm.add("n1", **found)
    with pytest.raises(Busy):
        drains.drain_idle("n1", PASS_REASON, None, False)
    assert slurm.changes == []


def test_a_job_that_slips_in_undoes_the_drain(slurm):
    slurm.before_call = lambda argv: "State=DRAIN" in argv and slurm.nodes["n1"].jobs.append("7")
    with pytest.raises(Busy, match="A job arrived first on n1: 7"):
        drains.drain_idle("n1", PASS_REASON, None, False)
    assert (slurm.state("n1"), drains.holds()) == (("IDLE", ""), {})


def test_the_placeholder_offers_every_type_whatever_the_mix_and_goes_with_on_demand(site):
    site.options.update(partitions=[{"name": "gpu"}], settings={"types": {"7g.80gb": "80gb_x"}, "mode": "static"})
    site.options["settings"].update(allow_unconfined=True, node_options={"NodeAddr": "n1.lan", "Features": "ib"})
    site.apply(layout=LAYOUT)
    (line,) = (line for line in site.lines() if line.startswith("NodeName=shapes-n1 "))
    assert line.endswith("Features=ib Gres=gpu:a100:1,gpu:1g.10gb:7,gpu:3g.40gb:2,gpu:80gb_x:1 State=FUTURE")
    assert "NodeAddr" not in line
    assert "PartitionName=gpu Nodes=n1,shapes-n1" in site.lines()
    assert (site.plan()["status"], site.plan(layout=LAYOUT)["notes"]) == ("converged", [])

    site.host.seed(1, "7g@0")
    site.make_device_files()
    site.apply(layout=LAYOUT)
    assert line in site.lines()

    assert not site.apply(layout={"7g": 1})["disruptive"]
    assert "shapes-n1" not in site.slurm.read("slicewise.conf")


def test_a_node_of_more_than_two_gpus_gets_a_warning(make_site):
    (note,) = make_site(*["a100-80gb"] * 3).plan(layout=LAYOUT)["notes"]
    assert "a fixed layout is likely to give shorter waits. The playbook `advise`" in note


def test_a_stale_copy_is_told_from_an_edit_that_only_apply_may_make(site):
    site.apply(layout=LAYOUT)
    site.slurm.put("var/lib/slicewise/slurm-copy.json", "").unlink()
    assert site.plan()["drift"] == ["copy"]
    assert "settings" in site.plan(partitions=[{"name": "new"}])["drift"]
    assert "settings" in site.plan(cluster={"other_gres_types": ["nic"]})["drift"]
