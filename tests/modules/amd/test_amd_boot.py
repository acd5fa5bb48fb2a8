"""What is stored for the next boot, and the program that restores it."""

import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from amdsim import mi300x, vega
from ansible_collections.slicewise.gpu.plugins.plugin_utils._actions.boot import BootProgram

SHIPPED = {"digest": "d1gest", "program": "ZDFnZXN0"}


@pytest.fixture
def stored(amd):
    """Three GPUs with stored modes, and a way to run the real boot program on them."""
    host = amd(mi300x(), mi300x(), mi300x(), vega(), probe_order=[3, 0, 2, 1])
    layout = [{"compute": "CPX"}, {"gpus": 1, "compute": "DPX"}]
    host.call(layout=layout)
    host.call("amd_boot", layout=layout, shipped=SHIPPED)
    program = host.root / "boot.pyz"
    program.write_bytes(BootProgram("amd").zipped())

    def boot(wait=0):
        host.reboot()
        script = (
            f"import sys; sys.path.insert(0, '{program}')\n"
            "from _core.amd import boot_job as job\n"
            f"job.DRIVER_WAIT_SECONDS = {wait}; import runpy; runpy.run_path('{program}', run_name='__main__')"
        )
        environment = {**host.env, "PATH": str(host.machine.bin)}
        return subprocess.Popen(
            [sys.executable, "-I", "-c", script], env=environment, stderr=subprocess.PIPE, text=True
        )

    record = host.root / "var/lib/slicewise/boot/amd.json"
    return SimpleNamespace(host=host, layout=layout, boot=boot, record=record)


def survey(stored, **options):
    return stored.host.call("amd_plan", **{"layout": stored.layout, "shipped": SHIPPED, **options})


def test_a_cdi_spec_from_before_the_modes_were_set_follows_the_boot(stored):
    edits = {"deviceNodes": [{"path": "/dev/dri/renderD129"}]}
    spec = stored.host.root / "etc/cdi/amd.json"
    spec.parent.mkdir()
    spec.write_text(json.dumps({"kind": "amd.com/gpu", "devices": [{"name": "0", "containerEdits": edits}]}))
    assert stored.boot().wait() == 0
    assert len(json.loads(spec.read_text())["devices"]) == sum(stored.host.device_counts) + 1


def test_the_record_and_the_modes_after_a_boot(stored):
    addresses = [gpu["address"] for gpu in stored.host.state["gpus"]]
    assert json.loads(stored.record.read_text()) == {
        "version": 1,
        "gpus": addresses,
        "compute": dict(zip(addresses, ["CPX", "DPX", "CPX"])),
    }
    job = stored.boot()
    assert (job.communicate()[1], job.returncode) == ("", 0)
    assert stored.host.modes == ["CPX", "DPX", "CPX", None]
    assert stored.host.state["kfd_order"] == [3, 0, 2, 1]
    assert survey(stored)["status"] == "converged"


def test_a_replaced_card_inherits_the_mode(stored):
    with stored.host.editing() as state:
        state["gpus"][1]["unique_id"] = "00000000feedf00d"
    stored.boot().communicate()
    assert stored.host.modes[1] == "DPX"


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [({"driver": "vfio-pci"}, "is missing"), ({"driver": None}, "Gave up"), ({"memory": "NPS4"}, "NPS4")],
)
def test_one_bad_gpu_is_reported_and_stops_no_other(stored, fault, complaint):
    with stored.host.editing() as state:
        state["gpus"][1].update(fault)

    job = stored.boot()
    errors = job.communicate()[1]

    assert job.returncode == 1
    assert complaint in errors
    assert "0000:3d:00.0" in errors
    assert stored.host.modes[0::2] == ["CPX", "CPX"]


def test_a_late_driver_is_waited_for(stored):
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


def test_a_mode_that_is_not_in_force_is_never_stored(stored):
    before = stored.record.read_text()
    assert stored.host.call("amd_boot", layout="QPX", shipped=SHIPPED)["reason"] == "invalid"
    assert "QPX" in stored.host.call("amd_boot", layout="QPX", shipped=SHIPPED, check=True)["diff"]["after"]
    assert stored.record.read_text() == before


def test_a_gpu_that_the_layout_no_longer_matches_keeps_its_mode(stored):
    assert survey(stored, layout={"gpus": 0, "compute": "CPX"})["status"] == "converged"


def test_a_host_that_has_lost_a_gpu_is_broken(stored):
    with stored.host.editing() as state:
        state["gpus"][2]["driver"] = "vfio-pci"
    plan = survey(stored)
    assert plan["status"] == "broken"
    assert "missing: 0000:4e:00.0" in plan["summary"]


def test_the_boot_unit_is_drift_of_its_own(stored):
    for options in ({"persist": False}, {"shipped": {"digest": "newer"}}):
        plan = survey(stored, **options)
        assert (plan["status"], plan["drift"], plan["disruptive"]) == ("differs", ["boot"], False)


def test_the_job_does_not_switch_a_gpu_whose_render_node_is_open(stored):
    descriptors = stored.host.root / "proc/900/fd"
    descriptors.mkdir(parents=True)
    (descriptors / "5").symlink_to("/dev/dri/renderD129")  # GPU 0, since GPU 3 is probed first.

    job = stored.boot()
    errors = job.communicate()[1]

    assert stored.host.modes == ["SPX", "DPX", "CPX", None]
    assert job.returncode == 1
    assert "process 900" in errors
