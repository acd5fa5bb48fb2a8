"""The AMD modules, judged by the simulated driver's state and journal."""

import errno
import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from amdsim import AmdHost, build_shim, mi300a, mi300x, mi308x, navi, vega
from ansible_collections.slicewise.gpu.plugins.plugin_utils._shipping import boot_program
from gpusim.fleet import COLLECTIONS
from module_server import ModuleServer

EXPORTER = "amd-metrics-exporter.service"
SHIPPED = {"digest": "d1gest", "program": "ZDFnZXN0"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Modules run in forks of the server, so it is the server that must preload the shim."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LD_PRELOAD", str(build_shim(tmp_path_factory.mktemp("shim"))))
        started = ModuleServer(COLLECTIONS)
    yield started
    started.close()


@pytest.fixture
def amd(make_host, server, install_systemd):
    def make(*gpus, nvidia=(), **settings):
        machine = make_host(*nvidia)
        if not nvidia:
            machine.set_driver("absent")
        install_systemd(machine)
        host = AmdHost.create(machine.root, gpus, **settings)
        host.machine = machine
        host.call = lambda module="amd_partition", **options: server.run(machine, module, **options)
        return host

    return make


def test_a_switch_changes_only_the_gpus_that_differ(amd):
    host = amd(mi300x(), mi300x(compute="CPX"), mi300x(compute="DPX"))

    predicted = host.call(compute="CPX", check=True, diff=True)
    assert host.journal == []
    result = host.call(compute="CPX", diff=True)

    assert host.journal == [(0, "CPX", "ok"), (2, "CPX", "ok")]
    assert host.device_counts == [8, 8, 8]
    assert result == predicted
    assert result["changed"]
    assert [device["render_node"] for device in result["devices"]] == [f"/dev/dri/renderD{n}" for n in range(128, 152)]
    assert result["diff"] == {
        "before": "AMD GPU 0 (0000:1b:00.0): SPX, 1 device\nAMD GPU 2 (0000:4e:00.0): DPX, 2 devices\n",
        "after": "AMD GPU 0 (0000:1b:00.0): CPX, 8 devices\nAMD GPU 2 (0000:4e:00.0): CPX, 8 devices\n",
    }

    host.call(layout=result["previous_layout"])
    assert host.modes == ["SPX", "CPX", "DPX"]


def test_eight_gpus_of_eight_partitions_are_no_drift_even_when_busy(amd):
    host = amd(*[mi300x(compute="CPX")] * 8)
    host.run_process(500, uses=[(3, 5, 1024)])

    result = host.call(compute="CPX")

    assert (result["failed"], result["changed"], host.journal) == (False, False, [])
    assert len(result["devices"]) == 64
    assert [device["selector"] for device in result["devices"] if device["busy"]] == ["3:5"]


@pytest.mark.parametrize("kernel", ["6.12", "6.14"])
@pytest.mark.parametrize(
    ("board", "valid"),
    [
        (mi300x(compute="DPX"), {"SPX": 1, "DPX": 2, "QPX": 4, "CPX": 8}),
        (mi300x(compute="CPX", memory="NPS4"), {"QPX": 4, "CPX": 8}),
        (mi308x(), {"SPX": 1, "DPX": 2, "CPX": 4}),
        (mi300a(), {"SPX": 1, "TPX": 3, "CPX": 6}),
        (mi300a(compute="TPX", memory="NPS4"), {"TPX": 3, "CPX": 6}),
    ],
)
def test_every_mode_is_reached_or_refused_without_a_write(amd, board, valid, kernel):
    host = amd(board, kernel=kernel)
    for mode in ("CPX", "SPX", "DPX", "TPX", "QPX"):
        writes = host.journal
        result = host.call(compute=mode)
        if mode in valid:
            assert (result["failed"], host.modes, host.device_counts) == (False, [mode], [valid[mode]])
        else:
            assert (result["reason"], host.journal) == ("invalid", writes)
            assert f"Valid modes: {', '.join(valid)}." in result["msg"]


def test_a_listed_mode_that_clashes_with_the_memory_mode_changes_no_gpu(amd):
    host = amd(mi300x(compute="CPX"), mi300x(compute="CPX", memory="NPS4"))

    result = host.call(compute="SPX")

    assert (result["reason"], result["changed"], host.journal) == ("invalid", False, [])
    assert result["msg"] == (
        "AMD GPU 1 (0000:3d:00.0) cannot be set to SPX in memory mode NPS4. Valid modes: QPX, CPX. "
        "To use it, first change the memory mode by hand."
    )


@pytest.mark.parametrize(("kernel", "writes"), [("6.12", []), ("6.14", [(0, "CPX", "ok")])])
def test_a_driver_that_lists_exactly_what_it_accepts_is_believed(amd, kernel, writes):
    host = amd(mi300x(compute="DPX", memory="NPS2"), kernel=kernel)
    assert host.call(compute="CPX")["failed"] == (not writes)
    assert host.journal == writes


def test_an_unknown_memory_mode_makes_the_plan_provisional(amd):
    host = amd(mi300x(), mi300x(compute="CPX", memory="NPS8"))
    assert not host.call(compute="DPX", gpus=0, check=True)["provisional"]
    assert host.call(compute="DPX", check=True)["provisional"]

    result = host.call(compute="DPX")

    assert (result["reason"], result["changed"], host.modes) == ("invalid", False, ["SPX", "CPX"])


def test_63_devices_fail_name_the_short_gpu_and_are_undone(amd):
    host = amd(*[mi300x()] * 8, drm_minors=63)

    result = host.call(compute="CPX")

    assert (result["reason"], result["changed"]) == ("driver", False)
    assert "AMD GPU 7 (0000:dd:00.0) is in CPX but shows 7 of 8 devices" in result["msg"]
    assert (host.modes, host.state["kfd_order"]) == (["SPX"] * 8, list(range(8)))


def test_a_host_found_with_63_devices_is_not_converged_and_can_leave_cpx(amd):
    host = amd(*[mi300x(compute="CPX")] * 8, drm_minors=63)

    assert "AMD GPU 7 (0000:dd:00.0) is in CPX but shows 7 of 8" in host.call(compute="CPX", check=True)["msg"]
    assert host.call("amd_plan", layout="CPX", persist=False)["status"] == "broken"
    assert host.journal == []

    assert not host.call(layout=[{"compute": "CPX"}, {"gpus": 7, "compute": "QPX"}])["failed"]
    assert host.device_counts == [8] * 7 + [4]


@pytest.mark.parametrize("check", [False, True])
def test_a_process_on_any_gpu_refuses_the_host(amd, check):
    host = amd(mi300x(), mi300x())
    host.run_process(811, "train", uses=[(1, 0, 4096)], unit="slurmstepd.service")
    host.run_process(812, "monitor")

    result = host.call(gpus=[0], compute="CPX", check=check)

    assert (result["reason"], host.journal) == ("busy", [])
    assert "process 811 (train, slurmstepd.service), process 812 (monitor)" in result["msg"]


def test_a_job_with_only_a_render_node_open_holds_its_own_gpu(amd):
    host = amd(mi300x(), mi300x())
    host.run_process(900, "ffmpeg")
    (host.root / "proc/900/fd/5").symlink_to("/dev/dri/renderD136")
    with host.editing() as state:
        state["processes"].clear()

    assert host.call(compute="CPX")["holders"] == ["process 900 (ffmpeg)"]
    assert not host.call(compute="CPX", gpus=0)["failed"]
    assert host.journal == [(0, "CPX", "ok")]


def test_an_idle_container_holds_the_gpu_that_it_was_given(amd):
    host = amd(mi300x(compute="DPX"), mi300x(compute="DPX"))
    process = host.root / "proc/950"
    (host.root / "run/docker").mkdir()
    (process / "root/dev/dri").mkdir(parents=True)
    (process / "root/dev/dri/renderD137").touch()
    (process / "cgroup").write_text(f"0::/system.slice/docker-{'ab' * 32}.scope\n")
    (process / "mountinfo").write_text("1 0 0:1 /sys /proc/sys ro - proc proc rw\n")

    assert host.call(compute="SPX")["holders"] == ["container abababababab"]
    devices = host.call(compute="SPX", gpus=0)["devices"]
    assert host.journal == [(0, "SPX", "ok")]
    assert [device["selector"] for device in devices if device["busy"]] == ["1:1"]


def test_a_protected_gpu_is_busy(amd):
    host = amd(mi300x(), mi300x())
    protect = ["gpu-0A5D00000000C0D1"]

    plan = host.call("amd_plan", layout="CPX", protect=protect, persist=False)
    facts = host.call("gpu_facts", protect=protect)["ansible_facts"]

    assert (plan["status"], plan["waitable"]) == ("busy", False)
    assert (host.call(compute="CPX", protect=protect)["reason"], host.journal) == ("busy", [])
    assert [gpu["devices"][0]["busy"] for gpu in facts["gpus"]] == [False, True]


def test_the_exporter_counts_unless_the_caller_will_stop_it(amd):
    host = amd(mi300x())
    host.run_process(300, "server", unit=EXPORTER)

    assert host.call(compute="CPX", check=True)["reason"] == "busy"
    assert host.call(compute="CPX", check=True, services=["amd-metrics-exporter"])["changed"]

    not_stopped = host.call(compute="CPX", services=["amd-metrics-exporter"])
    assert (not_stopped["reason"], not_stopped["changed"], host.modes) == ("busy", False, ["SPX"])
    assert EXPORTER in not_stopped["msg"]
    assert "undone" not in not_stopped


def test_a_moment_of_busy_after_the_last_process_is_waited_out(amd):
    host = amd(mi300x())
    host.fail(0, "EBUSY")
    assert not host.call(compute="CPX")["failed"]
    assert host.journal == [(0, "CPX", "EBUSY"), (0, "CPX", "ok")]


@pytest.mark.parametrize(("fault", "gpu"), [("EIO", 0), ("EIO", 2), ("EINVAL", 1), ("EPERM", 2), ("ignored", 2)])
def test_a_failed_switch_is_undone(amd, fault, gpu):
    host = amd(mi300x(), mi300x(compute="DPX"), mi300x(compute="QPX"))
    host.fail(gpu, fault)

    result = host.call(compute="CPX")

    assert (result["failed"], result["changed"], result["undone"], result["actions"]) == (True, False, True, [])
    assert f"AMD GPU {gpu} " in result["msg"]
    assert (host.modes, host.device_counts) == (["SPX", "DPX", "QPX"], [1, 2, 4])


@pytest.mark.parametrize(("fault", "left"), [("EPERM", "CPX with 8 devices"), ("EIO", "SPX with 0 devices")])
def test_a_failed_undo_says_what_is_left(amd, fault, left):
    host = amd(mi300x(), mi300x(), mi300x())
    host.fail(2, "EINVAL")
    host.fail(0, fault, mode="SPX")

    result = host.call(compute="CPX")

    assert (result["reason"], result["changed"], result["undone"]) == ("driver", True, False)
    assert host.modes == [left[:3], "SPX", "SPX"]
    assert [(action["gpu"], action["after"]) for action in result["actions"]] == [(0, left[:3])]
    assert f"AMD GPU 0 (0000:1b:00.0) is left in {left}" in result["msg"]


def test_the_run_after_a_kill_converges(amd):
    host = amd(mi300x(), mi300x(), mi300x())
    host.fail(1, "kill")
    assert host.call(compute="QPX") == {"killed": True}
    assert host.modes == ["QPX", "SPX", "SPX"]

    assert [action["gpu"] for action in host.call(compute="QPX")["actions"]] == [1, 2]
    assert host.device_counts == [4, 4, 4]


@pytest.mark.parametrize(
    "options",
    [
        {"gpus": " 1 ", "compute": " cpx\r\n"},
        {"gpus": ["3D:00.0"], "compute": "Cpx"},
        {"gpus": "0x0A5D00000000C0D1", "compute": "CPX"},
        {"layout": {"GPUs": "1-1", "Compute": "cpx"}},
        {"layout": [{"compute": "TPX"}, {"compute": "SPX"}, {"gpus": [1, 5], "compute": "CPX", "optional": "yes"}]},
    ],
)
def test_spellings_of_one_request(amd, options):
    host = amd(mi300x(), mi300x(), vega())
    assert not host.call(**options)["failed"]
    assert host.journal == [(1, "CPX", "ok")]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "layout is empty"),
        ({"layout": []}, "layout is empty"),
        ({"layout": " "}, "layout is empty"),
        ({"compute": ""}, "not a compute mode"),
        ({"compute": "CPX8"}, "SPX, DPX, TPX, QPX, CPX"),
        ({"compute": "CPX", "gpus": []}, "`gpus` is empty"),
        ({"compute": "CPX", "gpus": None}, "`gpus` is empty"),
        ({"compute": "CPX", "gpus": [0, 9]}, "no GPU 9"),
        ({"compute": "CPX", "gpus": [420.0]}, "quotes"),
        ({"compute": "CPX", "gpus": "0-1"}, "AMD GPU 1 (0000:3d:00.0) cannot be set to CPX: it has no compute modes"),
        ({"compute": "CPX", "gpus": "0,2"}, "hypervisor"),
        ({"compute": "CPX", "protect": ["0"]}, "UUIDs"),
        ({"layout": [{"gpus": 0}]}, "lacks `compute`"),
        ({"layout": [{"gpu": 0, "compute": "CPX"}]}, "unknown key 'gpu'"),
        ({"layout": {"compute": "CPX", "memory": "NPS4"}}, "never changed"),
        ({"layout": [{"compute": "CPX"}] * 257}, "limit is 256"),
    ],
)
def test_a_wrong_request_changes_nothing(amd, options, complaint):
    host = amd(mi300x(), vega(), mi300x(guest=True))
    result = host.call(**options)
    assert (result["reason"], host.journal) == ("invalid", [])
    assert complaint in result["msg"]


def test_all_passes_over_gpus_without_modes_and_says_when_that_is_all(amd):
    result = amd(*[vega()] * 4).call(compute="CPX")
    assert (result["failed"], result["changed"], len(result["devices"])) == (False, False, 4)
    assert "matches no GPU" in result["warnings"][0]


@pytest.mark.parametrize(("broken", "complaint"), [({"in_reset": True}, "reset"), ({"driver": None}, "No driver")])
def test_a_gpu_that_does_not_answer_stops_the_host(amd, broken, complaint):
    host = amd(mi300x(), mi300x(**broken))
    result = host.call(compute="CPX")
    assert (result["reason"], host.journal) == ("driver", [])
    assert complaint in result["msg"]


def test_the_shim_gives_real_errnos(amd):
    host = amd(mi300x(), mi300x(in_reset=True))
    first, second = (host.root / "sys/bus/pci/devices" / gpu["address"] for gpu in host.state["gpus"])
    AmdHost.inside(host.machine, host.state["gpus"])
    for statement, expected in [
        (f"os.write(os.open('{first}/current_compute_partition', os.O_WRONLY), b'TPX')", errno.EINVAL),
        (f"open('{second}/gpu_busy_percent').read()", errno.EPERM),
    ]:
        answer = subprocess.run(
            [host.machine.python, "-c", f"import os; {statement}"], capture_output=True, text=True, check=False
        )
        assert f"[Errno {expected}]" in answer.stderr


class TestFacts:
    def test_a_mixed_host_has_the_same_keys_for_both_vendors(self, amd):
        facts = amd(mi300x(compute="DPX"), nvidia=["a100-80gb"]).call("gpu_facts")["ansible_facts"]

        nvidia, instinct = facts["gpus"]
        assert (nvidia["vendor"], instinct["vendor"], facts["gpu_errors"]) == ("nvidia", "amd", [])
        assert instinct.keys() == {*nvidia, "partition"}
        assert instinct["devices"][0].keys() == {*nvidia["devices"][0], "render_node"}
        for group in ("mig", "clocks", "links"):
            assert instinct[group].keys() == nvidia[group].keys()

    def test_a_broken_nvidia_driver_does_not_hide_amd(self, amd):
        host = amd(vega(), nvidia=["a100-80gb"])
        host.machine.set_driver("mismatched")
        facts = host.call("gpu_facts")["ansible_facts"]
        assert [[item["vendor"] for item in facts[key]] for key in ("gpus", "gpu_errors")] == [["amd"], ["nvidia"]]

    def test_a_broken_amd_driver_does_not_hide_nvidia(self, amd):
        facts = amd(vega(driver=None), nvidia=["a100-80gb"]).call("gpu_facts")["ansible_facts"]
        assert [[item["vendor"] for item in facts[key]] for key in ("gpus", "gpu_errors")] == [["nvidia"], ["amd"]]

    def test_refused_reads_are_null(self, amd):
        host = amd(mi300x(compute="QPX", in_reset=True), navi(suspended=True), vega())

        resetting, asleep, awake = host.call("gpu_facts")["ansible_facts"]["gpus"]

        assert [gpu["power_w"] for gpu in (resetting, asleep, awake)] == [None, None, 23.0]
        assert resetting["partition"]["compute"] is None
        assert [device["profile"] for device in resetting["devices"]] == ["qpx"] * 4


class TestBoot:
    @pytest.fixture
    def stored(self, amd):
        """Three GPUs with stored modes, and a way to run the real boot program on them."""
        host = amd(mi300x(), mi300x(), mi300x(), vega())
        layout = [{"compute": "CPX"}, {"gpus": 1, "compute": "DPX"}]
        host.call(layout=layout)
        host.call("amd_boot", layout=layout, shipped=SHIPPED)
        program = host.root / "boot.pyz"
        program.write_bytes(boot_program())

        def boot(wait=0):
            host.reboot()
            script = (
                f"import sys; sys.path.insert(0, '{program}')\n"
                "from _core import boot; from _core.amd import boot as job\n"
                f"job.DRIVER_WAIT_SECONDS = {wait}; sys.exit(boot.run_job('amd'))"
            )
            environment = {**host.env, "PATH": str(host.machine.bin)}
            return subprocess.Popen(
                [sys.executable, "-I", "-c", script], env=environment, stderr=subprocess.PIPE, text=True
            )

        record = host.root / "var/lib/slicewise/boot/amd.json"
        return SimpleNamespace(host=host, layout=layout, boot=boot, record=record)

    def plan(self, stored, **options):
        return stored.host.call("amd_plan", **{"layout": stored.layout, "shipped": SHIPPED, **options})

    def test_the_record_and_the_modes_after_a_boot(self, stored):
        addresses = [gpu["address"] for gpu in stored.host.state["gpus"]]
        assert json.loads(stored.record.read_text()) == {
            "version": 1,
            "gpus": addresses,
            "compute": dict(zip(addresses, ["CPX", "DPX", "CPX"])),
        }
        job = stored.boot()
        assert (job.communicate()[1], job.returncode) == ("", 0)
        assert stored.host.modes == ["CPX", "DPX", "CPX", None]
        assert self.plan(stored)["status"] == "converged"

    def test_a_replaced_card_inherits_the_mode(self, stored):
        with stored.host.editing() as state:
            state["gpus"][1]["unique_id"] = "00000000feedf00d"
        stored.boot().communicate()
        assert stored.host.modes[1] == "DPX"

    @pytest.mark.parametrize(
        ("fault", "complaint"),
        [({"driver": "vfio-pci"}, "is missing"), ({"driver": None}, "Gave up"), ({"memory": "NPS4"}, "NPS4")],
    )
    def test_one_bad_gpu_is_reported_and_stops_no_other(self, stored, fault, complaint):
        with stored.host.editing() as state:
            state["gpus"][1].update(fault)

        job = stored.boot()
        errors = job.communicate()[1]

        assert job.returncode == 1
        assert complaint in errors
        assert "0000:3d:00.0" in errors
        assert stored.host.modes[0::2] == ["CPX", "CPX"]

    def test_a_late_driver_is_waited_for(self, stored):
        with stored.host.editing() as state:
            state["gpus"][2]["driver"] = None
        job = stored.boot(wait=120)
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(1.5)
        # Stopped, so that it never sees the simulator halfway through writing the tree.
        job.send_signal(signal.SIGSTOP)
        with stored.host.editing() as state:
            state["gpus"][2]["driver"] = "amdgpu"
        job.send_signal(signal.SIGCONT)

        job.communicate()
        assert stored.host.modes == ["CPX", "DPX", "CPX", None]

    def test_a_mode_that_is_not_in_force_is_never_stored(self, stored):
        before = stored.record.read_text()
        assert stored.host.call("amd_boot", layout="QPX", shipped=SHIPPED)["reason"] == "invalid"
        assert "QPX" in stored.host.call("amd_boot", layout="QPX", shipped=SHIPPED, check=True)["diff"]["after"]
        assert stored.record.read_text() == before

    def test_a_gpu_that_the_layout_no_longer_matches_keeps_its_mode(self, stored):
        assert self.plan(stored, layout={"gpus": 0, "compute": "CPX"})["status"] == "converged"

    def test_a_host_that_has_lost_a_gpu_is_broken(self, stored):
        with stored.host.editing() as state:
            state["gpus"][2]["driver"] = "vfio-pci"
        plan = self.plan(stored)
        assert plan["status"] == "broken"
        assert "missing: 0000:4e:00.0" in plan["summary"]

    def test_the_boot_unit_is_drift_of_its_own(self, stored):
        for options in ({"persist": False}, {"shipped": {"digest": "newer"}}):
            plan = self.plan(stored, **options)
            assert (plan["status"], plan["drift"], plan["disruptive"]) == ("differs", ["boot"], False)


def test_the_plan_tells_the_devices_to_come(amd):
    host = amd(mi300x(compute="QPX"), mi300x(compute="CPX"))
    (planned,) = host.call("amd_plan", layout="QPX", persist=False)["planned_gpus"]
    host.call(compute="QPX")
    reached = host.call("gpu_facts")["ansible_facts"]["gpus"][1]
    assert planned == {key: reached[key] for key in ("pci_address", "mig", "devices")}


def test_teardown_leaves_a_gpu_that_cannot_be_whole_and_says_so(amd):
    host = amd(mi300x(compute="CPX"), mi300x(compute="CPX", memory="NPS4"), vega(driver=None))
    plan = host.call("amd_plan", teardown=True, layout="nonsense")
    assert plan["entries"] == [{"gpus": ["0000:1b:00.0"], "compute": "SPX"}]
    assert "AMD GPU 1 (0000:3d:00.0) stays in CPX" in plan["warnings"][0]
