"""A node's lines in gres.conf, and the device files that they name."""

import os

import pytest
from amdsim import AmdHost, mi300x, mi308x
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError
from ansible_collections.slicewise.gpu.plugins.module_utils._core.run.boot_job import wait_for
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import boot_job, controller, drains

STATIC = {"mode": "static", "allow_unconfined": True}


def test_slices_that_were_made_again_need_a_new_slurmd_unless_it_has_started_since(site):
    site.host.configure(fresh_uuids=True)
    site.apply()
    site.host.reboot()
    site.host.seed(1, "1g@0", "3g@4")
    assert site.plan()["disruptive"]
    site.slurm.invocation += 1
    assert site.plan()["status"] == "converged"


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


def test_autodetect_without_the_plugin_is_refused(site):
    (site.slurm.root / "plugins/gpu_nvml.so").unlink()
    assert "no NVML plugin" in site.refusal(settings={"mode": "autodetect"})


@pytest.mark.parametrize(
    ("cards", "split", "settings", "cause"),
    [
        (["a100-80gb"], [0], {}, None),
        (["a100-80gb"], [0], {"mode": "static"}, "slices or partitions in a static list"),
        (["a100-80gb", "a100-80gb"], [], {}, None),
        (["a100-80gb", "a100-80gb"], [0], {}, "whole GPUs beside a GPU in MIG mode"),
        (["a100-80gb", "a100-80gb"], [1], {"mode": "static", "types": {"3g.40gb": False}}, "a GPU in MIG mode"),
        (["a100-80gb", "h100-80gb"], [], {}, "whole GPUs beside another model"),
        (["a100-80gb", "h100-80gb"], [], {"mode": "static", "types": {"h100": False}}, "beside another model"),
        (["a100-80gb", "h100-80gb"], [0, 1], {}, None),
        (["a100-80gb", "a100-80gb"], [], {"node_options": {"Gres": "shard:8"}}, None),
        (["a100-80gb"], [0], {"node_options": {"Gres": "shard:8"}}, "shards or MPS on slices"),
    ],
)
def test_a_node_on_which_a_number_can_mean_another_device_needs_confinement(make_site, cards, split, settings, cause):
    site = make_site(*cards)
    for gpu in split:
        site.host.seed(gpu, "3g@4")
    assert site.plan(settings=settings)["status"] == "differs"
    site.confine("no")
    assert site.plan(settings={**settings, "allow_unconfined": True})["status"] == "differs"
    if cause:
        assert cause in site.refusal(settings=settings)
    else:
        assert site.plan(settings=settings)["status"] == "differs"


def test_the_sites_own_shards_need_confinement_before_slices_come(make_site):
    site = make_site("a100-80gb")
    site.confine("no")
    site.configure("GresTypes=gpu,shard\nNodeName=n1 CPUs=64 Gres=gpu:a100:1,shard:8\n")
    site.slurm.load()
    assert "shards or MPS on slices" in site.refusal(cluster={"take_over": True}, **site.coming("all-3g.40gb"))


def test_a_node_can_go_back_to_devices_that_would_be_refused_now(site):
    site.apply()
    site.confine("no")
    drains.drain("n1", "ours", None, False)
    assert site.plan()["status"] == "invalid"
    assert controller.converge([site.report()], "restored", False)["hosts"]["n1"]["status"] == "differs"


def test_the_devices_to_come_are_judged_before_any_change(site):
    assert "MIG on and no slices" in site.refusal(**site.coming([{"instances": {}}]))
    assert "Gres=gpu:7g.80gb:2" in site.plan(**site.coming("all-7g.80gb"))["summary"]
    site.host.configure(no_profiles_while_off=True)
    assert site.plan(**site.coming("all-7g.80gb"))["status"] == "differs"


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
    boot_job.main(boot_job.RECORD.read())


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


def test_a_boot_without_the_driver_leaves_no_stale_list(site, monkeypatch):
    site.apply(settings=STATIC)
    site.host.set_driver("not_loaded")
    monkeypatch.setattr(boot_job, "wait_for", lambda attempt: wait_for(attempt, seconds=0))
    with pytest.raises(DriverError):
        boot_job.main(boot_job.RECORD.read())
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


def test_links_follow_slurms_order_in_which_whole_gpus_come_first(make_site):
    site = make_site("a100-80gb", "a100-80gb")
    site.host.seed(0, "1g@0", "3g@4")
    site.apply(settings={**STATIC, "links": True})
    assert "Links=-1,0,0 " in site.slurm.read("gres.conf")


def test_shared_links_sort_in_the_drivers_order_since_slurm_numbers_devices_by_file_name(make_site):
    site = make_site("h100-80gb", "a100-80gb")
    site.apply(settings={"mode": "static"}, shared_config=True)
    links = sorted((site.slurm.root / "dev/slicewise").iterdir())
    assert [os.readlink(link) for link in links] == ["/dev/nvidia0", "/dev/nvidia1"]


def test_leaving_out_a_gpu_needs_confinement_if_that_shifts_the_others(make_site):
    site = make_site("a100-80gb", "a100-80gb")
    site.confine("no")
    assert "a GPU that is left out" in site.refusal(exclude=0)
    site.apply(exclude=1)


def with_amd(site, *cards, **settings):
    site.confine("no")
    amd = AmdHost.create(site.host.root, cards, **settings)
    for minor in range(128, 150):
        site.slurm.put(f"dev/dri/renderD{minor}", "")
    return amd


def test_whole_amd_gpus_need_confinement_once_a_switch_of_mode_has_changed_their_order(make_site):
    site = make_site()
    amd = with_amd(site, mi300x(), mi300x())
    assert site.plan()["status"] == "differs"
    for mode in ("CPX", "SPX"):
        amd.store(0, "current_compute_partition", mode)
    assert "AMD GPUs that a change of mode has put in another order" in site.refusal()


def test_amd_gpus_and_partitions_are_listed_by_render_node(make_site):
    site = make_site()
    with_amd(site, mi300x(compute="DPX"), mi300x())
    assert "ConstrainDevices" in site.refusal()
    site.apply(settings={"allow_unconfined": True})
    line = "NodeName=n1 AutoDetect=off Name=gpu Type={} File=/dev/dri/renderD{} Flags=amd_gpu_env # slicewise.gpu 1"
    assert site.lines("gres.conf") == [
        line.format(*device) for device in (("mi300x_dpx", 128), ("mi300x_dpx", 129), ("mi300x", 136))
    ]
    assert site.slurm.nodes["n1"].gres == "gpu:mi300x:1,gpu:mi300x_dpx:2"


def test_amd_gpus_are_counted_in_the_order_in_which_the_driver_loaded_them(make_site):
    site = make_site()
    with_amd(site, mi300x(), mi308x(), probe_order=[1, 0])
    assert "ConstrainDevices" in site.refusal(settings={"types": {"mi308x": False}})
    site.apply()
    assert [line.split()[3:5] for line in site.lines("gres.conf")] == [
        ["Type=mi308x", "File=/dev/dri/renderD128"],
        ["Type=mi300x", "File=/dev/dri/renderD136"],
    ]


def test_the_amd_partitions_to_come_are_judged_before_any_change(make_site, run_module):
    site = make_site()
    with_amd(site, mi300x(), mi300x())
    site.apply()
    site.slurm.changes.clear()
    found = run_module(site.host, "amd_plan", layout=[{"gpus": [1], "compute": "CPX"}], persist=False, describe=True)
    coming = {"changing": True, "planned_gpus": found["planned_gpus"]}
    assert "ConstrainDevices" in site.refusal(**coming)
    plan = site.plan(settings={"allow_unconfined": True}, shared_config=True, **coming)
    assert "gpu:mi300x:2 becomes gpu:mi300x:1,gpu:mi300x_cpx:8" in plan["summary"]


def test_two_vendors_on_a_node_need_confinement_unless_one_is_left_out(site):
    site.host.seed(0, "7g@0")
    site.make_device_files()
    with_amd(site, mi300x())
    assert "GPUs of two vendors" in site.refusal()
    site.apply(settings={"types": {"mi300x": False}})
    site.apply(settings={"allow_unconfined": True})
    assert [line.split()[1:3] for line in site.lines("gres.conf")] == [
        ["AutoDetect=nvml", "#"],
        ["Name=gpu", "Type=mi300x"],
    ]


def test_lines_beside_detected_gpus_name_both_vendors_and_earlier_ones_follow_without_a_drain(site):
    with_amd(site, mi300x())
    site.apply(settings={"allow_unconfined": True})
    written = site.slurm.read("gres.conf")
    assert " Flags=amd_gpu_env,nvidia_gpu_env " in written

    site.slurm.put("etc/slurm/gres.conf", written.replace(",nvidia_gpu_env", ""))
    site.slurm.changes.clear()
    assert not site.apply(settings={"allow_unconfined": True})["disruptive"]
    assert (site.slurm.read("gres.conf"), site.slurm.changes) == (written, [])


def test_an_excluded_gpu_is_not_offered_and_only_that_ends_autodetect(site):
    site.apply(exclude="0000:99:00.0", settings={"allow_unconfined": True})
    assert "AutoDetect=nvml" in site.slurm.read("gres.conf")

    site.apply(exclude=1, settings={"allow_unconfined": True})
    assert "AutoDetect=nvml" not in site.slurm.read("gres.conf")
    assert "Gres=gpu:a100:1\n" in site.slurm.read("slicewise.conf")


def test_a_plan_tells_which_renames_match(site):
    plan = site.plan(settings={"types": {"1g.10gb": "a100_1g.10gb", "1g.1gb": "typo"}})
    assert list(plan["selectors"].values()) == [True, False]
