"""A host whose driver comes in the GPU Operator's pod: under a root of its own, late, and again after each restart."""

import base64
import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._actions.boot import BootProgram
from gpusim import files
from gpusim.driver_pod import UID, DriverPod
from gpusim.workloads import add_pod, nodes_of
from mig_checks import succeeds

NOT_READY = "driver pod is not ready"
LAYOUT = {"3g": 1, "1g": 3}
UNITS = "etc/systemd/system"
PLUGIN = """
import signal
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup it starts out ignored.
open("/proc/self/comm", "w").write("nvidia-device-p")
print(flush=True)
signal.pause()
"""


def shipped(job):
    program = BootProgram(job)
    return {"digest": program.digest, "program": base64.b64encode(program.zipped()).decode()}


@pytest.fixture
def host(make_host):
    """Its GPUs lose the MIG mode with the driver."""
    return make_host("h100-80gb", "h100-80gb")


@pytest.fixture
def systemd(host, install_systemd):
    return install_systemd(host)


@pytest.fixture
def pod(host):
    return DriverPod(host)


@pytest.fixture
def managed(host, pod, systemd, run_module):
    """Returns the slices and the settings that are stored."""
    pod.start()
    succeeds(run_module(host, "mig_layout", layout=LAYOUT))
    succeeds(run_module(host, "mig_boot", layout=LAYOUT, shipped=shipped("mig")))
    settings = {"power_limit_w": 300}
    succeeds(run_module(host, "gpu_settings", settings=settings, persist=True, shipped=shipped("settings")))
    return host.layouts(), host.settings()


def run_unit(host, job="mig"):
    program = host.root / f"var/lib/slicewise/boot/{job}.pyz"
    return subprocess.run([host.python, "-I", program], capture_output=True, text=True, check=False, timeout=30)


def plan(run_module, host):
    return run_module(host, "mig_plan", layout=LAYOUT, shipped=shipped("mig"))


def record_calls(host, *programs):
    for name in programs:
        files.write_script(host.bin / name, f'#!/bin/sh\necho {name} "$@" >>{host.folder}/calls.log\n')
    return host.folder / "calls.log"


def test_the_modules_find_the_driver_under_its_root(host, pod, run_module):
    pod.start()
    succeeds(run_module(host, "mig_layout", layout="all-7g"))
    assert host.layouts() == [["7g.80gb@0"]] * 2
    assert len(succeeds(run_module(host, "gpu_facts"))["ansible_facts"]["gpus"]) == 2
    assert "7g.80gb" in str(run_module(host, "adopt_info")["variables"]["mig_layout"])


def test_a_root_that_the_operator_does_not_run_is_found_through_its_validator(host, run_module):
    driver = DriverPod(host, name="nvidia-installer-1", root="opt/nvidia")
    driver.mount()
    assert NOT_READY in run_module(host, "mig_layout", layout="all-7g")["msg"]
    driver.validate()
    succeeds(run_module(host, "mig_layout", layout="all-7g"))
    assert host.layouts() == [["7g.80gb@0"]] * 2


def test_no_file_of_the_root_stays_open_or_mapped(host, pod, managed):
    look = (
        "import os, sys; sys.path.insert(0, sys.argv[1]); from _core.nvidia.nvml import session\n"
        "with session(): print(open('/proc/self/maps').read(), [os.path.realpath(f'/dev/fd/{n}') for n in range(20)])"
    )
    program = host.root / "var/lib/slicewise/boot/mig.pyz"
    seen = subprocess.run([host.python, "-c", look, program], capture_output=True, text=True, check=True).stdout
    assert "libnvidia-ml" in seen
    assert str(pod.root) not in seen


def starting_daemons(pod):
    pod.start()
    (pod.status / ".driver-daemons-status").write_text("NotReady\n")


def being_replaced(pod):
    pod.start()
    pod.validate()
    (pod.status / ".driver-ctr-ready").unlink()


def crashed(pod):
    pod.start()
    shutil.rmtree(pod.root)


@pytest.mark.parametrize("stage", [lambda pod: None, DriverPod.mount, starting_daemons, being_replaced, crashed])
@pytest.mark.parametrize("name", ["nvidia-driver-daemonset-x7k2p", "nvidia-gpu-driver-ubuntu24.04-6b7f9c-x7k2p"])
def test_a_node_is_busy_and_not_broken_while_the_pod_is_not_ready(host, run_module, stage, name):
    stage(DriverPod(host, name))
    planned, changed = plan(run_module, host), run_module(host, "mig_layout", layout=LAYOUT)
    assert (planned["status"], planned["waitable"], changed["reason"]) == ("busy", False, "busy")
    assert NOT_READY in planned["summary"]
    assert NOT_READY in run_module(host, "gpu_facts")["msg"]
    assert host.journal() == []


def test_without_a_sign_of_the_operator_the_driver_is_not_installed(host, pod, run_module):
    pod.logs.rmdir()
    assert "is not installed" in plan(run_module, host)["summary"]


def test_the_hosts_own_driver_under_the_operator_is_as_any_other(host, systemd, run_module):
    for folder in ("driver", "validations"):
        (host.root / "run/nvidia" / folder).mkdir(parents=True)
    (host.root / "run/nvidia/validations/driver-ready").write_text("IS_HOST_DRIVER=true\nNVIDIA_DRIVER_ROOT=/\n")
    succeeds(run_module(host, "mig_boot", layout="all-disabled", shipped=shipped("mig")))
    assert list((host.root / UNITS).rglob("*.path")) == []
    host.set_driver("not_loaded")
    assert plan(run_module, host)["status"] == "broken"


def test_the_units_watch_for_the_driver_until_they_are_removed(host, systemd, managed, run_module):
    assert systemd.active() == ["slicewise-mig.path", "slicewise-settings.path"]
    assert plan(run_module, host)["status"] == "converged"
    assert "Wants=slicewise-mig.service\n" in (host.root / UNITS / "slicewise-settings.service").read_text()
    succeeds(run_module(host, "mig_boot", state="absent", shipped=shipped("mig")))
    assert systemd.active() == ["slicewise-settings.path"]
    assert list((host.root / UNITS).rglob("slicewise-mig*")) == []


def test_a_watch_that_missed_the_driver_is_drift_and_is_started_again(host, pod, systemd, managed, run_module):
    systemd.systemctl(["stop", "slicewise-mig.path"])
    (pod.status / ".driver-ctr-ready").unlink()
    pod.probe()
    assert plan(run_module, host)["drift"] == ["boot"]
    succeeds(run_module(host, "mig_boot", layout=LAYOUT, shipped=shipped("mig")))
    assert "slicewise-mig.path" in systemd.active()


def test_a_boot_does_not_wait_and_all_comes_back_with_the_driver(host, pod, managed, run_module):
    add_pod(host, "from-before", "nvidia.com/mig-1g.10gb", [host.gpus()[0]["instances"][0]["compute"][0]["uuid"]])
    pod.reboot()
    pod.logs.rmdir()
    assert [run_unit(host, job).returncode for job in ("mig", "settings")] == [0, 0]
    assert host.layouts() == [None, None]
    pod.start()
    assert [run_unit(host, job).returncode for job in ("mig", "settings")] == [0, 0]
    assert (host.layouts(), host.settings()) == managed
    assert plan(run_module, host)["status"] == "converged"


def test_a_job_runs_once_for_each_arrival(host, pod, managed):
    """The validator writes its file at each of its own restarts."""
    pod.stop()
    pod.start()
    run_unit(host)
    host.set_mode(0, False)
    pod.validate()
    run_unit(host)
    assert host.layouts() == [None, managed[0][1]]


def test_slices_that_outlast_the_pod_are_left(host, pod, managed):
    host.seed(0, "7g@0")
    host.clear_journal()
    (pod.status / ".driver-ctr-ready").unlink()
    pod.probe()
    assert run_unit(host).returncode == 0
    assert host.journal() == []


@pytest.fixture
def plugin(host):
    with subprocess.Popen([sys.executable, "-c", PLUGIN], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        process.terminate()


def test_the_plugin_reads_the_restored_slices_and_a_pod_keeps_the_whole_gpu_that_it_got(host, pod, managed, plugin):
    pod.stop()
    pod.start()
    (pod.root / "usr/bin/nvidia-smi").touch()
    calls = record_calls(host, "chroot", "env")
    (host.root / f"proc/{plugin.pid}").symlink_to(f"/proc/{plugin.pid}")
    add_pod(host, "early", "nvidia.com/gpu", [host.uuid(0)])

    run = run_unit(host)

    assert host.layouts() == [None, managed[0][1]]
    assert (run.returncode, "ml/early" in run.stderr) == (1, True)
    assert f"chroot {pod.root} /usr/bin/nvidia-smi -L\n" in calls.read_text()
    assert plugin.wait(10) == -signal.SIGHUP


def test_the_host_names_a_pod_whose_whole_gpu_was_split(host, pod, managed, run_module):
    host.set_mode(1, False)
    late = add_pod(host, "late", "nvidia.com/gpu", [host.uuid(0)])
    add_pod(host, "whole", "nvidia.com/gpu", [host.uuid(1)])
    add_pod(host, "slice", "nvidia.com/mig-1g.10gb", [host.gpus()[0]["instances"][0]["compute"][0]["uuid"]])
    assert succeeds(run_module(host, "kubernetes_node", step="plan"))["pods_on_split_gpus"] == [late]


def test_a_pid_of_another_namespace_gets_no_signal(host, pod, managed, plugin):
    pod.stop()
    pod.start()
    files.add_process(host.root, plugin.pid, "nvidia-device-plugin", None, [])
    assert run_unit(host).returncode == 0
    plugin.terminate()
    assert plugin.wait() == -signal.SIGTERM


def test_after_a_reboot_a_run_waits_for_the_driver_and_the_units(host, pod, systemd, managed, run_module):
    pod.reboot()
    late = run_module(host, "gpu_restore", state="awaited", timeout=0)
    assert "mig_reboot_timeout" in late["msg"]
    assert NOT_READY in late["msg"]
    threading.Timer(0.3, pod.start).start()
    succeeds(run_module(host, "gpu_restore", state="awaited", timeout=60))
    assert systemd.changes()[-2:] == ["start slicewise-mig.service", "start slicewise-settings.service"]


def test_a_client_of_the_roots_device_node_is_named(host, pod, run_module):
    pod.start()
    host.seed(0, "7g@0")
    pid = host.hold(0, 0, name="my-monitor")
    for link in (host.root / f"proc/{pid}/fd").iterdir():
        target = os.readlink(link)
        link.unlink()
        link.symlink_to(f"/run/nvidia/driver{target}")
    assert "my-monitor" in run_module(host, "mig_layout", layout=[{"gpus": [0], "instances": LAYOUT}])["msg"]


def test_a_job_on_the_host_is_not_taken_for_one_of_the_drivers_pod(host, pod, run_module):
    """The pod's own mounts show in the host's table, under the root."""
    pod.start()
    pid = host.start_job(0, name="trainer")
    mount = f"9 8 8:1 /var/lib/kubelet/pods/{UID}/etc-hosts /run/nvidia/driver/etc/hosts rw - ext4 /dev/sda1 rw\n"
    (host.root / f"proc/{pid}/mountinfo").write_text(mount)
    planned = run_module(host, "mig_plan", layout=LAYOUT, persist=False)
    assert (planned["status"], planned["in_the_way"]) == ("busy", [])


def test_the_cdi_spec_is_made_from_the_root_and_is_then_current(make_host):
    host = make_host("a100-80gb")
    pod = DriverPod(host)
    pod.start()
    nodes = [nodes_of(host, 0)[1], "/dev/nvidia-uvm"]
    gpu, uvm = ({"deviceNodes": [{"path": node, "hostPath": f"/run/nvidia/driver{node}"}]} for node in nodes)
    for node in nodes:
        (pod.root / node[1:]).touch()
    devices = [{"name": name, "containerEdits": gpu} for name in ("0", "all")]
    spec = json.dumps({"kind": "nvidia.com/gpu", "devices": devices, "containerEdits": uvm})
    script = f'[ "$4" = --driver-root=/run/nvidia/driver ] && echo \'{spec}\' >"${{3#--output=}}"'
    files.write_script(host.bin / "nvidia-ctk", f"#!/bin/sh\n{script}\n")
    folder = host.root / "var/lib/slicewise/boot"
    folder.mkdir(parents=True)
    (folder / "containers.json").write_text('{"version": 1}')
    (folder / "containers.pyz").write_bytes(BootProgram("containers").zipped())

    assert run_unit(host, "containers").stdout.startswith("write ")
    (pod.status / ".driver-ctr-ready").unlink()
    pod.probe()
    assert run_unit(host, "containers").stdout == "The CDI spec is current.\n"
