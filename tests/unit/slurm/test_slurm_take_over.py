"""A running site's own lines move into the role's files, and nothing that Slurm has changes."""

import copy

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base import slurm_conf as conf
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import boot_job, controller, copies
from slurmsim import DATABASE, Killed

HEAD = "ClusterName=test\nSlurmctldHost=head\nPluginDir=/plugins\nSlurmctldParameters=enable_configless\n"
NODES = """\
GresTypes=gpu
NodeName=DEFAULT CPUs=64 RealMemory=990
NodeName=n[1-3] NodeAddr=10.0.0.[5-7] Gres=gpu:a100:2
NodeName=cpu1
PartitionName=all Nodes=n[1-3],cpu1
"""
LISTED = "NodeName=n[1-3] Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-15\n"
FOUND = "NodeName=n1 Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-15 # as found # slicewise.gpu 1"


@pytest.fixture
def running(make_site):
    """Start a cluster with a job on every node."""

    def start(nodes=NODES, gres=LISTED, take_over=True, **files):
        site = make_site("a100-80gb", "a100-80gb")
        (site.slurm.folder / "slicewise.conf").unlink()
        for name, text in {"slurm": HEAD + nodes, "gres": gres, **files}.items():
            site.slurm.put(f"etc/slurm/{name}.conf", text)
        site.slurm.load()
        for node in site.slurm.nodes.values():
            node.base, node.jobs = "MIXED", ["7"]
        site.options.update(cluster={"take_over": take_over}, settings={"allow_unconfined": True})
        return site

    return start


def take_over(site, **options):
    before = copy.deepcopy((site.slurm.nodes, site.slurm.partitions))
    assert not site.apply(**options)["disruptive"]
    assert (site.slurm.nodes, site.slurm.partitions) == before
    assert site.slurm.changes == ["restart slurmctld", "reload slurmd"]


def split_gpu(site, name="n1"):
    site.slurm.add(name, "IDLE+DRAIN", "repair", site.slurm.nodes[name].gres)
    site.host.seed(0, "3g@0", "3g@4")
    site.make_device_files()


def test_a_node_leaves_its_range_with_its_address_and_the_defaults(running):
    site = running()
    originals = {name: site.slurm.read(name) for name in ("slurm.conf", "gres.conf")}
    take_over(site)
    assert site.lines("slurm.conf")[4:7] == [
        "Include slicewise.conf",
        "NodeName=DEFAULT CPUs=64 RealMemory=990",
        "NodeName=n[2-3] NodeAddr=10.0.0.[6-7] Gres=gpu:a100:2",
    ]
    assert site.lines() == ["GresTypes=gpu", "NodeName=n1 CPUs=64 RealMemory=990 NodeAddr=10.0.0.5 Gres=gpu:a100:2"]
    assert site.lines("gres.conf") == [LISTED.replace("1-3", "2-3").strip(), FOUND]
    for name, text in originals.items():
        assert [path.read_text() for path in site.slurm.folder.glob(f"{name}.before-slicewise-*")] == [text]


def test_a_plan_shows_each_edit_and_makes_none(running):
    site = running()
    before = site.files()
    diff = {part["after_header"]: part["after"] for part in site.rehearse()["diff"]}
    assert "# Taken over by slicewise.gpu: GresTypes=gpu\n" in diff[str(site.slurm.folder / "slurm.conf")]
    assert (site.files(), site.slurm.changes) == (before, [])


def test_without_the_switch_every_line_in_the_way_is_named_at_once(running):
    site = running(take_over=False)
    site.slurm.partitions["all"]["State"] = "DOWN"
    told = " ".join(site.plan()["problems"])
    for part in ("does not include", "(GresTypes=gpu)", "(NodeName=n[1-3] NodeAddr", "gres.conf line 1", "State=DOWN"):
        assert part in told


def test_lines_as_people_write_them(running):
    nodes = "grestypes=gpu,nvme\r\ninclude %c.conf\r\npartitionname=all nodes=ALL"
    included = (
        "nodename=default feature=ib weight=4\r\n"
        "  NODENAME=n[2,1],\\\r\nn3 \\ # the old rack\r\n  Features=eth gres=gpu:a100:2,nvme:1 # gr\xf6\xdfer\r\n"
    )
    site = running(nodes, test=included)
    take_over(site)
    assert site.lines()[0] == "GresTypes=gpu,nvme"
    assert b": grestypes=gpu,nvme\r\nInclude slicewise.conf\n" in (site.slurm.folder / "slurm.conf").read_bytes()
    rest = "NODENAME=n[2-3] Features=eth gres=gpu:a100:2,nvme:1 # the old rack # gr\xf6\xdfer\r\n"
    assert (site.slurm.folder / "test.conf").read_bytes().endswith(rest.encode())


def test_the_sites_tracked_resources_move_too(running):
    site = running(f"{DATABASE}AccountingStorageTRES=license/x,gres/gpu\n{NODES}")
    take_over(site)
    assert site.lines()[1] == "AccountingStorageTRES=gres/gpu,gres/gpu:a100,license/x"


@pytest.mark.parametrize(
    ("stated", "gres", "types"),
    [
        ("gpu:2", "Name=gpu File=/dev/nvidia[0-1]\n", {"a100": "No Type"}),
        ("gpu:2", "Name=gpu Type=a100 File=/dev/nvidia[0-1]\n", {"a100": "no type"}),
        ("gpu:a100:2", "Name=gpu Type=A100 File=/dev/nvidia[0-1]\n", {}),
        ("gpu:2", "AutoDetect=nvml\n", {"a100": "no type"}),
        ("gpu:A100:2", "AutoDetect=nvml\nName=gpu Type=A100 File=/dev/nvidia[0-1] Flags=explicit\n", {"a100": "A100"}),
        ("gpu:a100:2", "NodeName=n[1-3] AutoDetect=nvidia\n", {}),
        ("gpu:tesla:2", "Name=gpu Type=tesla File=/dev/nvidia1\nName=gpu Type=tesla File=/dev/nvidia0\n", None),
    ],
)
def test_each_way_to_list_the_devices_needs_no_drain(running, stated, gres, types):
    site = running(NODES.replace("gpu:a100:2", stated), gres)
    take_over(site, settings={"types": types} if types is not None else {"types": {"a100": "tesla"}, "mode": "static"})
    assert site.lines()[-1].endswith(f"Gres={stated}")


@pytest.mark.parametrize(
    ("gres", "settings"),
    [
        ("Name=gpu Type=a100 File=/dev/nvidia[1-2]\n", {}),
        ("Name=gpu Type=other File=/dev/nvidia[0-1]\n", {}),
        (LISTED, {"mode": "autodetect"}),
        (LISTED, {"mode": "static", "links": True}),
        ("AutoDetect=nvml\n", {"mode": "static"}),
        ("AutoDetect=rsmi\n", {}),
        ("", {}),
    ],
)
@pytest.mark.parametrize("shared", [False, True])
def test_lines_that_say_something_else_are_replaced_only_after_a_drain(running, gres, settings, shared):
    assert running(gres=gres).plan(settings=settings, shared_config=shared)["disruptive"]


def test_a_shared_line_without_a_node_goes_to_the_other_gpu_nodes(running):
    site = running(gres="Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-15\n")
    take_over(site, shared_config=True)
    assert site.lines("gres.conf") == [LISTED.replace("1-3", "2-3").strip(), FOUND]


def test_the_sites_lines_last_through_a_boot_and_give_way_to_new_devices(running):
    site = running()
    site.options["settings"] = {"mode": "static", "allow_unconfined": True}
    take_over(site)
    boot_job.main(boot_job.RECORD.read())
    assert site.lines("gres.conf")[1:] == [FOUND]

    split_gpu(site)
    assert "without the site's Cores" in site.apply()["notes"][0]
    assert [line.split()[3] for line in site.lines("gres.conf")[1:]] == ["Type=a100", "Type=3g.40gb", "Type=3g.40gb"]
    assert "CPUs=64 RealMemory=990 " in site.lines()[-1]


def test_a_boot_adds_no_second_line_to_a_file_that_the_site_has_put_back(running):
    site = running()
    take_over(site, settings={"mode": "static"})
    site.slurm.put("etc/slurm/gres.conf", LISTED)
    boot_job.main(boot_job.RECORD.read())
    assert site.slurm.read("gres.conf") == LISTED


def test_a_default_line_in_slurm_conf_keeps_its_hold_on_the_other_nodes(running):
    nodes = "NodeName=DEFAULT Gres=gpu:a100:2,nvme:1\nInclude slicewise.conf\n"
    site = running(nodes, "AutoDetect=nvml\n", False, slicewise="GresTypes=gpu,nvme\nNodeName=n1\nNodeName=n2\n")
    split_gpu(site)
    site.apply()
    assert [node.gres for node in site.slurm.nodes.values()] == [
        "gpu:a100:1,gpu:3g.40gb:2,nvme:1",
        "gpu:a100:2,nvme:1",
    ]


def test_a_default_line_in_our_file_still_reaches_the_nodes_below_the_include(running):
    moved = "GresTypes=gpu\nNodeName=DEFAULT CPUs=64 RealMemory=990\nNodeName=n1 Gres=gpu:a100:2\n"
    site = running("Include slicewise.conf\nNodeName=cpu1\n", "AutoDetect=nvml\n", False, slicewise=moved)
    split_gpu(site)
    site.apply()
    assert site.slurm.nodes["cpu1"].fields["RealMemory"] == "990"
    assert "format 2." in site.slurm.read("slicewise.conf")


@pytest.mark.parametrize("header", ["", "# Written by the slicewise.gpu Ansible collection, format 1.\n"])
def test_the_sites_topology_wins_over_that_of_slurmd(running, header):
    line = "NodeName=n1 CPUs=64 Sockets=8 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=480000 Gres=gpu:a100:"
    site = running("Include slicewise.conf\n", "AutoDetect=nvml\n", False, slicewise=f"{header}{line}2\n")
    split_gpu(site)
    site.apply()
    assert site.lines()[-1] == f"{line}1,gpu:3g.40gb:2"


def test_the_line_of_a_killed_first_run_is_not_taken_for_the_sites(site):
    site.publish()
    site.apply()
    assert "format 1." in site.slurm.read("slicewise.conf")


@pytest.mark.parametrize(
    ("resource", "line", "cause"),
    [
        ("shard:8", "Name=shard Count=8 File=/dev/nvidia0", "gres.conf line 2"),
        ("mps:100", "NodeName=n1 Name=MPS Count=100 File=/dev/nvidia[0-1]", "gres.conf line 2"),
        ("shard:a100:8", "", "Gres=shard:a100:8"),
        ("shard:8", "Name=shard Count=8", None),
        ("shard:8", "Name=shard Count=8 File=/dev/nvidia1", None),
    ],
)
def test_shards_follow_the_devices_or_stop_the_plan(running, resource, line, cause):
    site = running(NODES.replace("gpu:a100:2", f"gpu:a100:2,{resource}"), f"AutoDetect=nvml\n{line}\n")
    take_over(site)
    site.slurm.changes.clear()
    planned = site.coming([{"gpus": [0], "instances": {"3g": 2}}])
    if cause:
        assert cause in site.refusal(**planned)
    else:
        assert site.plan(**planned)["status"] == "differs"
        split_gpu(site)
        site.apply()
        assert site.slurm.nodes["n1"].gres == f"gpu:a100:1,gpu:3g.40gb:2,{resource}"


def test_a_partition_moves_only_with_all_its_settings(running):
    site = running(NODES + "PartitionName=DEFAULT MaxTime=UNLIMITED\nPartitionName=p Nodes=n[1-2]\n")
    assert "would lose MaxTime=UNLIMITED" in site.refusal(partitions=[{"name": "p"}])
    take_over(site, partitions=[{"name": "p", "options": {"MaxTime": "UNLIMITED"}}])
    assert site.lines()[-1] == "PartitionName=p Nodes=n1,n2 MaxTime=UNLIMITED"


def test_a_node_does_not_move_below_a_default_that_it_never_had(running):
    site = running(f"{NODES}NodeName=DEFAULT Weight=9\nInclude slicewise.conf\n", slicewise="")
    assert "would inherit Weight=9" in site.refusal()


def test_a_file_that_other_hosts_may_read_is_not_edited_before_they_have_ours(running):
    site = running()
    path = site.slurm.folder / "slurm.conf"
    path.rename(site.slurm.put("shared/slurm.conf", ""))
    path.symlink_to(site.slurm.root / "shared/slurm.conf")
    assert "other hosts may read it too" in site.refusal()


@pytest.mark.parametrize("writes", range(1, 7))
def test_a_kill_after_any_write_is_made_good(running, monkeypatch, writes):
    site = running("Include test.conf\n", test=NODES)
    site.options["shared_config"] = True
    before, write, done = copy.deepcopy(site.slurm.nodes), conf.write, []

    def write_and_die(path, *arguments, **options):
        write(path, *arguments, **options)
        done.extend([path] if path.parent == site.slurm.folder else [])
        if len(done) == writes:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(conf, "write", write_and_die)
        site.publish()
    assert not site.apply()["disruptive"]
    assert site.slurm.nodes == before


def test_a_controller_that_does_not_start_gets_the_sites_files_back(running):
    site = running()
    before = site.files()
    site.slurm.fatal = "NodeName=n1 "
    assert site.publish(shared_config=True)["hosts"]["n1"]["status"] == "broken"
    assert before.items() <= site.files().items()


def test_a_client_gives_up_its_lines_only_with_the_switch(running):
    site = running(f"Include slicewise.conf\n{NODES}", slicewise="")
    text = "GresTypes=gpu\nNodeName=n2 CPUs=64\n"
    with pytest.raises(Invalid, match="defines a node of slicewise"):
        copies.converge(text, site.slurm.folder, False, False, False)
    assert [copies.converge(text, site.slurm.folder, False, True, False)["changed"] for _run in "12"] == [True, False]
    assert "NodeName=n[1,3] NodeAddr=10.0.0.[5,7] " in site.slurm.read("slurm.conf")


def test_a_node_in_two_files_stops_a_run_without_the_switch(running):
    site = running()
    take_over(site)
    site.slurm.changes.clear()
    site.options["cluster"] = {}
    stale = {**site.report(), "site_nodes": "n[1-3]"}
    assert "of n1 still defines n1" in controller.converge([stale], "planned", False)["hosts"]["n1"]["summary"]
    site.slurm.put("etc/slurm/slicewise.conf", site.slurm.read("slicewise.conf") + "NodeName=cpu1 CPUs=64\n")
    assert "cpu1 is defined in both" in site.refusal()


def test_a_controller_that_is_down_is_not_started_for_a_take_over(running):
    site = running()
    site.slurm.active.discard("slurmctld")
    assert site.publish()["hosts"]["n1"]["status"] == "broken"
    assert site.slurm.changes == []


@pytest.mark.parametrize("line", ["GresTypes=gpu", "AccountingStorageTRES=gres/gpu"])
def test_a_setting_leaves_a_shared_file_only_for_another(running, line):
    site = running(DATABASE + NODES.replace("GresTypes=gpu", "Include slicewise.conf\nInclude ../common.conf"))
    site.slurm.put("etc/common.conf", f"{line}\n")
    site.slurm.put("etc/slurm/slicewise.conf", "")
    assert "other hosts may read it too" in site.refusal()
    ours = site.slurm.folder / "slicewise.conf"
    ours.symlink_to(ours.rename(site.slurm.root / "etc/slicewise.conf"))
    take_over(site)
