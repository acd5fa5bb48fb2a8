"""The steps of the slurm_gres role, on one simulated host that is both node and controller."""

import os

import pytest
from amdsim import AmdHost, mi300x
from ansible_collections.slicewise.gpu.plugins.module_utils._core import boot as boot_units
from ansible_collections.slicewise.gpu.plugins.module_utils._core.errors import Busy, DriverError
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import boot, controller, copies, drains, node
from slurmsim import DATABASE, SITE, Killed, Slurm

CONFINED = "TaskPlugin=task/affinity,task/cgroup\n"
STATIC = {"mode": "static", "allow_unconfined": True}
SHIPPED = {"digest": "", "program": ""}


class Site:
    """Calls the steps in the role's order."""

    def __init__(self, host, slurm):
        self.host, self.slurm = host, slurm
        self.options = {"settings": {}, "cluster": {}, "partitions": None, "groups": [], "shared_config": False}
        self.configure()
        slurm.put("proc/driver/nvidia-caps/mig-minors", host.mig_minors())
        slurm.put("plugins/gpu_nvml.so", "")
        self.make_device_files()

    def make_device_files(self):
        for path, _major, _minor in self.host.device_nodes():
            self.slurm.put(path.lstrip("/"), "")

    def configure(self, lines=""):
        self.slurm.put("etc/slurm/slurm.conf", f"{SITE}PluginDir=/plugins\n{lines}")

    def request(self, name="n1", **options):
        merged = {"changing": False, "planned_gpus": None, "pacing": {}, **self.options, **options}
        cluster = {"controller": "head", **merged["cluster"]}
        return {**merged, "cluster": cluster, "name": name, "host": name, "shipped": SHIPPED}

    def report(self, name="n1", **options):
        return node.plan(self.request(name, **options), False)["report"]

    def plan(self, name="n1", **options):
        return controller.converge([self.report(name, **options)], "planned", False)["hosts"][name]

    def publish(self, *names, **options):
        return controller.converge([self.report(name, **options) for name in names or ["n1"]], "published", False)

    def apply(self, name="n1", **options):
        plan = self.plan(name, **options)
        assert plan["status"] == "differs", plan
        if plan["disruptive"]:
            if plan["known"]:
                drains.empty(name, "ours", None, 0, False)
            node.stop(self.request(name), False)
        result = self.publish(name, **options)
        assert result["hosts"][name]["status"] in ("differs", "converged"), result
        node.start(self.request(name, include_text=result["include_text"], **options), False)
        drains.release(name, None, None, 0, False)
        if result["include_text"]:
            copies.converge(result["include_text"], self.slurm.folder, False, False)
        assert self.plan(name, **options)["status"] == "converged"
        return plan

    def lines(self, file="slicewise.conf"):
        return [line for line in self.slurm.read(file).splitlines() if not line.startswith("#")]

    def files(self):
        return {
            path: path.read_bytes()
            for top in ("etc", "var")
            for path in (self.slurm.root / top).rglob("*.*")
            if path.is_file()
        }


@pytest.fixture
def make_site(make_host, enter_host, monkeypatch):
    def make(*models):
        host = enter_host(make_host(*models))
        monkeypatch.setattr(node.socket, "gethostname", lambda: "n1.example.org")
        return Site(host, Slurm(host.root, monkeypatch))

    return make


@pytest.fixture
def site(make_site):
    made = make_site("a100-80gb", "a100-80gb")
    made.host.seed(1, "1g@0", "3g@4")
    return made


def refusal(site, **options):
    before = site.files()
    plan = site.plan(**options)
    assert (plan["status"], site.files(), site.slurm.changes) == ("invalid", before, [])
    return plan["summary"]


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
    assert site.slurm.changes == ["stop slurmd", "restart slurmctld", "restart slurmd"]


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


def test_slices_that_were_made_again_need_a_new_slurmd_unless_it_has_started_since(site):
    site.host.configure(fresh_uuids=True)
    site.apply()
    site.host.reboot()
    site.host.seed(1, "1g@0", "3g@4")
    assert site.plan()["disruptive"]
    site.slurm.invocation += 1
    assert site.plan()["status"] == "converged"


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
    site.slurm.put("proc/77/cmdline", "slurmstepd: [12.batch]\0")
    with pytest.raises(Busy, match="jobs 12"):
        node.stop(site.request(), False)
    assert "slurmd" in site.slurm.active


def test_a_restart_that_would_lose_a_node_is_refused(site):
    site.slurm.add("n2", "MIXED", gres="gpu:a100:8", jobs=["7"])
    assert "no file defines it" in refusal(site)


def test_a_restart_that_would_load_another_nodes_new_gres_is_refused(site):
    site.slurm.add("n2", "MIXED", gres="gpu:a100:8(S:0)", jobs=["7"])
    site.configure("NodeName=n2 Gres=gpu:8\n")
    assert site.plan()["status"] == "differs"
    site.configure("NodeName=n2 Gres=gpu:4\n")
    assert site.publish()["hosts"]["n1"]["status"] == "busy"
    assert site.slurm.changes == []


def test_lines_that_a_site_moved_in_stay_until_their_nodes_turn(site):
    moved = "NodeName=DEFAULT CPUs=8\r\nnodename=n[1-2] \\\r\n  NodeAddr=10.0.0.[1-2] Gres=gpu:2 # old\r\n"
    site.slurm.put("etc/slurm/slicewise.conf", moved)
    site.slurm.add("n1", gres="gpu:2")
    site.slurm.add("n2", "MIXED", gres="gpu:2", jobs=["7"])
    site.apply()
    assert site.lines()[-1] == "NodeName=n2 CPUs=8 NodeAddr=10.0.0.2 Gres=gpu:2"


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
    ],
)
def test_what_is_defined_elsewhere_is_reported_with_its_line(site, file, line):
    site.configure(f"{DATABASE}include %c.conf\n")
    path = site.slurm.folder / file
    earlier = path.read_text() if path.exists() else ""
    path.write_text(f"{earlier}# NodeName=n1\n\n{line} # why\n")
    number = earlier.count("\n") + 3
    assert f"{path} line {number} ({line})" in refusal(site, partitions=[{"name": "p"}])


def test_the_sites_other_lines_in_gres_conf_keep_every_byte(site):
    others = b"# gr\xf6\xdfer\r\nAutoDetect=nvml\nNodeName=n2 Name=gpu File=/dev/nvidia0\nName=shard Count=8\n"
    real = site.slurm.put("shared/gres.conf", "")
    real.write_bytes(others)
    real.chmod(0o640)
    (site.slurm.folder / "gres.conf").symlink_to(real)
    site.apply(settings=STATIC)
    site.apply()
    assert real.read_bytes() == others + b"NodeName=n1 AutoDetect=nvml # slicewise.gpu 1\n"
    assert real.stat().st_mode & 0o777 == 0o640


def test_a_slurm_conf_without_the_include_is_refused(site):
    site.slurm.put("etc/slurm/slurm.conf", "PluginDir=/plugins\n#Include slicewise.conf\n")
    assert "add the line `Include slicewise.conf`" in refusal(site)


def test_a_newer_format_is_left_alone(site):
    site.slurm.put("etc/slurm/slicewise.conf", "# Written by the slicewise.gpu Ansible collection, format 2.\n")
    assert "Upgrade" in refusal(site)


def test_autodetect_without_the_plugin_is_refused(site):
    (site.slurm.root / "plugins/gpu_nvml.so").unlink()
    assert "no NVML plugin" in refusal(site, settings={"mode": "autodetect"})


def test_static_slices_need_confinement(site):
    (site.slurm.root / "plugins/gpu_nvml.so").unlink()
    site.configure(CONFINED)
    assert "ConstrainDevices=yes" in refusal(site)
    site.slurm.put("etc/slurm/cgroup.conf", "ConstrainDevices=yes\n")
    assert site.plan()["status"] == "differs"


def test_the_devices_to_come_are_judged_before_any_change(site, run_module):
    def planned(layout):
        found = run_module(site.host, "mig_plan", layout=layout, persist=False, describe=True)
        return {"changing": True, "planned_gpus": found["planned_gpus"]}

    assert "MIG on and no slices" in refusal(site, **planned([{"instances": {}}]))
    assert "Gres=gpu:7g.80gb:2" in site.plan(**planned("all-7g.80gb"))["summary"]
    site.host.configure(no_profiles_while_off=True)
    assert site.plan(**planned("all-7g.80gb"))["status"] == "differs"


def test_a_static_list_leaves_out_a_gpu_without_slices(site):
    site.host.set_mode(0, True)
    site.apply(settings=STATIC)
    assert site.slurm.nodes["n1"].gres == "gpu:1g.10gb:1,gpu:3g.40gb:1"
    assert "/dev/nvidia0" not in site.slurm.read("gres.conf")


def slice_files(host, minor, start):
    table = dict(line.split() for line in host.mig_minors().splitlines())
    (instance,) = (f"gpu{minor}/gi{found['id']}" for found in host.gpus()[1]["instances"] if found["start"] == start)
    caps = [f"/dev/nvidia-caps/nvidia-cap{table[key]}" for key in (f"{instance}/access", f"{instance}/ci0/access")]
    return [f"/dev/nvidia{minor}", *caps]


def swap_minors(site):
    site.host.configure_gpu(0, minor=1)
    site.host.configure_gpu(1, minor=0)
    site.slurm.invocation += 1
    boot.main(boot.UNIT.record.read())


def test_a_static_list_uses_minor_numbers_and_follows_them_at_boot(site):
    site.apply(settings=STATIC)
    swap_minors(site)
    line = "NodeName=n1 AutoDetect=off Name=gpu Type={} Flags=nvidia_gpu_env # slicewise.gpu 1"
    assert site.lines("gres.conf") == [
        line.format("a100 File=/dev/nvidia1"),
        line.format(f"1g.10gb MultipleFiles={','.join(slice_files(site.host, 0, 0))}"),
        line.format(f"3g.40gb MultipleFiles={','.join(slice_files(site.host, 0, 4))}"),
    ]
    assert site.plan(settings=STATIC)["status"] == "converged"


def test_a_shared_list_stays_as_it_is_at_boot_and_its_links_move(site):
    site.apply(settings=STATIC, shared_config=True)
    lines = site.lines("gres.conf")
    swap_minors(site)
    assert site.lines("gres.conf") == lines
    links = lines[2].split("MultipleFiles=")[1].split()[0].split(",")
    assert [os.readlink(site.slurm.root / link[1:]) for link in links] == slice_files(site.host, 0, 4)


def test_a_configless_node_writes_nothing_and_fetches_by_a_restart(site):
    site.slurm.put("etc/default/slurmd", 'SLURMD_OPTIONS="--conf-server head"\n')
    assert "enable_configless" in refusal(site)
    site.slurm.put("run/slurm/conf/slicewise.conf", "old")
    assert [copies.converge("new", site.slurm.folder, False, False)["changed"] for _ in range(2)] == [True, False]
    assert (site.slurm.changes, site.slurm.read("slicewise.conf")) == (["restart slurmd"], "")


def test_a_boot_without_the_driver_leaves_no_stale_list(site, monkeypatch):
    site.apply(settings=STATIC)
    site.host.set_driver("not_loaded")
    monkeypatch.setattr(boot, "wait_for", lambda attempt: boot_units.wait_for(attempt, seconds=0))
    with pytest.raises(DriverError):
        boot.main(boot.UNIT.record.read())
    assert site.lines("gres.conf") == ["NodeName=n1 AutoDetect=off # slicewise.gpu 1"]


def test_missing_capability_files_are_named(site):
    missing = slice_files(site.host, 1, 0)[2]
    (site.slurm.root / missing[1:]).unlink()
    with pytest.raises(DriverError, match=missing):
        site.apply()


def test_cores_cover_whole_sockets_and_links_count_each_pair(make_site):
    site = make_site("a100-80gb", "a100-80gb")
    site.host.configure(cpus=2)
    for cpu, socket in enumerate([3, 3, 0, 0]):
        site.slurm.put(f"sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id", f"{socket}\n")
    for gpu in (0, 1):
        site.host.configure_gpu(gpu, nvlinks=4, nvlink_peer=1 - gpu)
    site.apply(settings={"mode": "static", "cores": True, "links": "yes"})
    assert [line.split()[5:7] for line in site.lines("gres.conf")] == [
        ["Cores=16-31", "Links=-1,4"],
        ["Cores=16-31", "Links=4,-1"],
    ]


def with_amd(site, *cards):
    AmdHost.create(site.host.root, cards)
    for minor in range(128, 150):
        site.slurm.put(f"dev/dri/renderD{minor}", "")


def test_amd_gpus_and_partitions_are_listed_by_render_node(make_site):
    site = make_site()
    with_amd(site, mi300x(compute="DPX"), mi300x())
    assert "ConstrainDevices" in refusal(site)
    site.apply(settings={"allow_unconfined": True})
    line = "NodeName=n1 AutoDetect=off Name=gpu Type={} File=/dev/dri/renderD{} Flags=amd_gpu_env # slicewise.gpu 1"
    assert site.lines("gres.conf") == [
        line.format(*device) for device in (("mi300x_dpx", 128), ("mi300x_dpx", 129), ("mi300x", 136))
    ]
    assert site.slurm.nodes["n1"].gres == "gpu:mi300x:1,gpu:mi300x_dpx:2"


def test_two_vendors_on_a_node_need_confinement_unless_one_is_left_out(site):
    with_amd(site, mi300x())
    assert "ConstrainDevices" in refusal(site)
    site.apply(settings={"types": {"mi300x": False}})
    site.apply(settings={"allow_unconfined": True})
    assert [line.split()[1:3] for line in site.lines("gres.conf")] == [
        ["AutoDetect=nvml", "#"],
        ["Name=gpu", "Type=mi300x"],
    ]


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


def test_a_site_that_writes_its_own_lines(site):
    site.options["cluster"] = {"manage_include": False}
    site.configure("GresTypes=gpu\nNodeName=n1 Gres=gpu:a100:2\n")
    assert "needs Gres=gpu:a100:1,gpu:1g.10gb:1,gpu:3g.40gb:1" in refusal(site)
    assert site.plan(cluster={"manage_include": False, "config_tasks": "/site.yml"})["status"] == "differs"
    site.configure("GresTypes=gpu\nNodeName=n1 Gres=gpu:3g.40gb:1,gpu:1g.10gb:1,gpu:a100:1\n")
    site.apply()
    assert site.slurm.read("slicewise.conf") == ""
    assert site.slurm.changes.count("restart slurmctld") == 1


def test_partitions_by_model_and_group(site):
    partitions = [
        {"per_model": True, "allow_groups": "domain users, ml"},
        {"name": "ampere", "model": "*a100*", "options": {"Default": True, "MaxTime": "1-00:00:00"}},
        {"name": "hopper", "model": "h100"},
        {"name": "lab", "group": ["lab", "other"], "allow_accounts": ["a", "b"]},
        {"name": "sales", "group": "sales"},
    ]
    site.apply(partitions=partitions, groups=["lab"])
    assert site.lines()[2:] == [
        'PartitionName=a100 Nodes=n1 AllowGroups="domain users,ml"',
        "PartitionName=ampere Nodes=n1 Default=YES MaxTime=1-00:00:00",
        "PartitionName=lab Nodes=n1 AllowAccounts=a,b",
    ]


def test_a_partition_with_waiting_jobs_stays_until_they_are_gone(site):
    site.apply(partitions=[{"name": "p"}])
    site.slurm.waiting_in = ["other,p"]
    assert site.apply()["disruptive"]
    assert site.lines()[-1] == 'PartitionName=p Nodes=""'
    site.slurm.waiting_in = []
    site.apply()
    assert "PartitionName" not in site.slurm.read("slicewise.conf")


def test_a_qos_exists_before_the_restart_and_has_its_limits_after_it(site):
    site.configure(DATABASE)
    site.options["partitions"] = [{"name": "p", "qos": "Fair"}]
    site.apply(cluster={"qos": {"Fair": {"max_per_user": {"gpu": 4, "gres/gpu:7g.80gb": "1"}, "deny": "yes"}}})
    assert [change.split()[0] for change in site.slurm.changes] == ["stop", "add", "restart", "modify", "restart"]
    assert "gres/gpu:7g.80gb" in site.lines()[1]
    assert site.slurm.qos["fair"] == {"limits": {"gres/gpu": "4", "gres/gpu:7g.80gb": "1"}, "flags": "DenyOnLimit"}

    site.slurm.qos["fair"]["limits"]["cpu"] = "8"
    site.slurm.changes.clear()
    site.apply(cluster={"qos": {"fair": {"max_per_user": 2}}})
    assert site.slurm.qos["fair"] == {"limits": {"gres/gpu": "2", "cpu": "8"}, "flags": ""}
    assert len(site.slurm.changes) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": {"controller": " "}}, "Set slurm_gres_controller"),
        ({"cluster": {"qos": {"fair": {"max_per_user": 1}}}}, "would have no effect"),
        ({"cluster": {"qos": {"fair": {"max_per_usr": 1}}}}, "unknown key"),
        ({"partitions": [{"name": "p", "qos": "absent"}]}, "does not exist"),
        ({"partitions": [{"name": "p", "allow_groups": []}]}, "no restriction"),
        ({"partitions": [{"name": "p", "allow_users": ["x"]}]}, "unknown key"),
        ({"partitions": [{"name": "p", "options": {"MaxTime": 43200}}]}, "in quotes"),
        ({"partitions": [{"model": "a100"}]}, "either a name"),
        ({"settings": {"mode": "nvml"}}, "auto, autodetect, static"),
        ({"settings": {"node_options": {"Features": "a\nNodeName=x"}}}, "one line"),
        ({"settings": {"node_options": {"Gres": "gpu:2"}}}, "adds the GPUs itself"),
        ({"pacing": {"gpu_max_unavailable": 0}}, "gpu_max_unavailable"),
        ({"name": "n[1-2]"}, "one name"),
    ],
)
def test_bad_settings_are_refused_by_the_plan(site, options, message):
    assert message in refusal(site, **options)


def test_hosts_that_disagree_are_refused(site):
    def statuses(*reports):
        return [found["status"] for found in controller.converge(reports, "planned", False)["hosts"].values()]

    assert statuses(site.report("n1"), site.report("n2", cluster={"controller": "other"})) == ["differs", "invalid"]
    assert statuses(site.report("n1"), {**site.report("n1"), "host": "n1.other.org"}) == ["invalid", "invalid"]
    reports = [site.report(name, partitions=[{"name": "p", "allow_groups": name}]) for name in ("n1", "n2")]
    assert statuses(*reports) == ["invalid", "invalid"]


def test_a_host_whose_driver_is_broken_keeps_its_entry(site):
    site.apply()
    before = site.files()
    site.host.configure_gpu(0, lost=True)
    assert site.publish()["hosts"]["n1"]["status"] == "broken"
    assert site.files() == before
