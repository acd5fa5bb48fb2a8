"""The simulator refuses what the driver refuses. Everything here goes through the real pynvml."""

import json
import signal
import subprocess
import sys
from ctypes import byref, c_uint
from pathlib import Path

import pynvml as nv
import pytest
from gpusim import MIG_MODELS, MODELS

ONE_G, ONE_G_ME, TWO_G, THREE_G = 19, 20, 14, 9
CLIENT = """
import sys, pynvml as nv
nv.nvmlInit()
gpu = nv.nvmlDeviceGetHandleByIndex(0)
for _ in range(int(sys.argv[1])):
    nv.nvmlDeviceCreateGpuInstance(gpu, 19)
"""


@pytest.fixture
def connect(enter_host):
    """connect(host) initialises NVML and gives the handles of the host's GPUs."""
    connections = []

    def open_host(host):
        enter_host(host)
        nv.nvmlInit()
        connections.append(host)
        return [nv.nvmlDeviceGetHandleByIndex(index) for index in range(nv.nvmlDeviceGetCount())]

    yield open_host
    for __ in connections:
        nv.nvmlShutdown()


@pytest.fixture
def gpu(host, connect):
    host.seed(0)
    return connect(host)[0]


def create(gpu, profile_id, start, size):
    return nv.nvmlDeviceCreateGpuInstanceWithPlacement(
        gpu, profile_id, byref(nv.c_nvmlGpuInstancePlacement_t(start, size))
    )


def start_client(host, instances):
    host.use_python(sys.executable)
    return subprocess.Popen([host.python, "-c", CLIENT, str(instances)])


def code_of(call, *arguments):
    with pytest.raises(nv.NVMLError) as refusal:
        call(*arguments)
    return refusal.value.value


@pytest.mark.parametrize("model", MIG_MODELS)
def test_each_profile_fits_exactly_its_published_count(make_host, connect, model):
    host = make_host(model)
    [gpu] = connect(host)
    for profile in MODELS[model].profiles:
        host.seed(0)
        info = nv.nvmlDeviceGetGpuInstanceProfileInfo(gpu, profile.enum_index)
        assert (info.id, info.name, info.memorySizeMB) == (profile.id, f"MIG {profile.name}", profile.memory_mib)
        assert nv.nvmlDeviceGetGpuInstanceRemainingCapacity(gpu, info.id) == profile.max_count
        for __ in range(profile.max_count):
            nv.nvmlDeviceCreateGpuInstance(gpu, info.id)
        assert code_of(nv.nvmlDeviceCreateGpuInstance, gpu, info.id) == nv.NVML_ERROR_INSUFFICIENT_RESOURCES


def test_placements_must_be_legal_and_free(host, gpu):
    create(gpu, THREE_G, 4, 4)
    assert code_of(create, gpu, THREE_G, 1, 4) == nv.NVML_ERROR_INVALID_ARGUMENT
    assert code_of(create, gpu, THREE_G, 0, 3) == nv.NVML_ERROR_INVALID_ARGUMENT
    assert code_of(create, gpu, ONE_G, 6, 1) == nv.NVML_ERROR_INSUFFICIENT_RESOURCES
    assert host.layout(0) == ["3g.40gb@4:none"]
    assert [entry["refused"] for entry in host.journal()] == [False, True, True, True]


def test_order_matters_without_placements(host, gpu):
    for profile_id in (ONE_G, ONE_G, TWO_G):
        nv.nvmlDeviceCreateGpuInstance(gpu, profile_id)
    assert host.layout(0) == ["2g.20gb@0:none", "1g.10gb@4:none", "1g.10gb@6:none"]
    assert code_of(nv.nvmlDeviceCreateGpuInstance, gpu, THREE_G) == nv.NVML_ERROR_INSUFFICIENT_RESOURCES


@pytest.mark.parametrize(
    ("model", "seeded", "refused", "allowed"),
    [("a30", "1g.6gb+me@0", 6, 5), ("rtx-pro-6000", "1g.24gb+me.all@0", 14, 67)],
)
def test_media_engines_run_out(make_host, connect, model, seeded, refused, allowed):
    host = make_host(model)
    host.seed(0, seeded)
    [gpu] = connect(host)
    assert code_of(nv.nvmlDeviceCreateGpuInstance, gpu, refused) == nv.NVML_ERROR_INSUFFICIENT_RESOURCES
    nv.nvmlDeviceCreateGpuInstance(gpu, allowed)


def test_ids_differ_between_boards(make_host, connect):
    host = make_host("a100-80gb", "a100-80gb")
    host.seed(0)
    host.seed(1)
    assert [nv.nvmlGpuInstanceGetInfo(create(gpu, THREE_G, 4, 4)).id for gpu in connect(host)] == [2, 1]


def test_device_indexes_shift_and_uuids_do_not(host, gpu):
    host.seed(0, "1g@0")
    nv.nvmlGpuInstanceCreateComputeInstance(create(gpu, THREE_G, 4, 4), 2)
    devices = [nv.nvmlDeviceGetMigDeviceHandleByIndex(gpu, index) for index in range(2)]
    assert [nv.nvmlDeviceGetUUID(device) for device in devices] == [host.uuid(0, 4), host.uuid(0, 0)]
    assert nv.nvmlDeviceGetName(devices[0]) == "NVIDIA A100-SXM4-80GB MIG 3g.40gb"
    assert code_of(nv.nvmlDeviceGetMigDeviceHandleByIndex, gpu, 2) == nv.NVML_ERROR_NOT_FOUND


def test_compute_instances_have_places_too(host, gpu):
    gi = create(gpu, THREE_G, 0, 4)
    nv.nvmlGpuInstanceCreateComputeInstanceWithPlacement(gi, 0, byref(nv.c_nvmlComputeInstancePlacement_t(1, 1)))
    assert code_of(nv.nvmlGpuInstanceCreateComputeInstance, gi, 1) == nv.NVML_ERROR_INSUFFICIENT_RESOURCES
    assert nv.nvmlGpuInstanceGetComputeInstanceRemainingCapacity(gi, 0) == 2
    assert code_of(nv.nvmlGpuInstanceDestroy, gi) == nv.NVML_ERROR_IN_USE


@pytest.mark.parametrize("listed", [True, False])
def test_jobs_and_hidden_holders_keep_their_instance(host, gpu, listed):
    gi = create(gpu, THREE_G, 0, 4)
    ci = nv.nvmlGpuInstanceCreateComputeInstance(gi, 2)
    pid = host.start_job(0, 0) if listed else host.hold(0, 0, 0)
    assert [process.pid for process in nv.nvmlDeviceGetComputeRunningProcesses(gpu)] == [pid] * listed
    assert code_of(nv.nvmlComputeInstanceDestroy, ci) == nv.NVML_ERROR_IN_USE
    host.end_job(pid)
    nv.nvmlComputeInstanceDestroy(ci)
    assert code_of(nv.nvmlComputeInstanceDestroy, ci) == nv.NVML_ERROR_INVALID_ARGUMENT


def test_a_passing_client_leaves_after_its_refusals(host, gpu):
    gi = create(gpu, THREE_G, 0, 4)
    host.hold(0, 0, refusals=2)
    assert [code_of(nv.nvmlGpuInstanceDestroy, gi) for __ in range(2)] == [nv.NVML_ERROR_IN_USE] * 2
    nv.nvmlGpuInstanceDestroy(gi)


@pytest.mark.parametrize(
    ("model", "sizes", "starts"), [("a100-80gb", [1, 2, 3, 4, 7], [0, 1]), ("h200", [1, 2, 4, 4, 8], [6, 4])]
)
def test_the_wide_1c_changes_the_spans_and_the_default_places(make_host, connect, model, sizes, starts):
    host = make_host(model)
    host.seed(0)
    gi = create(connect(host)[0], 0, 0, 8)
    places = (nv.c_nvmlComputeInstancePlacement_t * 8)()
    for profile_id, size in enumerate(sizes):
        nv.nvmlGpuInstanceGetComputeInstancePossiblePlacements(gi, profile_id, places, byref(c_uint(8)))
        assert places[0].size == size
    made = [nv.nvmlGpuInstanceCreateComputeInstance(gi, 0) for __ in starts]
    assert [nv.nvmlComputeInstanceGetInfo(ci).placement.start for ci in made] == starts


def test_the_libraries_without_a_card_do_not_start(make_host, connect):
    assert code_of(connect, make_host()) == nv.NVML_ERROR_DRIVER_NOT_LOADED


def test_calls_are_counted(host, connect):
    host.count_calls()
    nv.nvmlDeviceSetMigMode(connect(host)[0], 1)
    assert host.calls() == {"nvmlDeviceGetCount_v2": 1, "nvmlDeviceGetHandleByIndex_v2": 1, "nvmlDeviceSetMigMode": 1}


def test_a_job_on_the_whole_gpu_blocks_the_first_instance(host, gpu):
    host.start_job(0)
    assert code_of(create, gpu, ONE_G, 0, 1) == nv.NVML_ERROR_IN_USE


def test_a_holder_can_last_as_long_as_a_process(host, connect):
    [gpu] = connect(host)
    with subprocess.Popen(
        [sys.executable, "-S", "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE
    ) as daemon:
        host.hold(0, pid=daemon.pid, while_alive=True)
        assert nv.nvmlDeviceSetMigMode(gpu, 1) == nv.NVML_ERROR_IN_USE
        assert nv.nvmlDeviceGetMigMode(gpu) == [0, 1]
    assert nv.nvmlDeviceSetMigMode(gpu, 1) == 0
    assert nv.nvmlDeviceGetMigMode(gpu) == [1, 1]


@pytest.mark.parametrize(
    ("reset", "status", "after_reboot"),
    [("required", 16, 1), ("unsupported", 3, 1), ("silent", 0, 1), ("never", 16, 0)],
)
def test_a_refused_reset_leaves_the_mode_pending(host, connect, reset, status, after_reboot):
    host.configure_gpu(0, reset=reset)
    [gpu] = connect(host)
    assert nv.nvmlDeviceSetMigMode(gpu, 1) == status
    assert nv.nvmlDeviceGetMigMode(gpu) == [0, 1]
    host.reboot()
    assert nv.nvmlDeviceGetMigMode(gpu) == [after_reboot, 1]


def test_only_ampere_keeps_its_mode_over_a_reboot(make_host):
    host = make_host("a100-80gb", "h100-80gb")
    host.seed(0, "7g@0")
    host.seed(1, "7g@0")
    host.reboot()
    assert host.layouts() == [[], None]


def test_mig_cannot_be_disabled_over_instances(host, gpu):
    host.seed(0, "1g@0:none")
    assert code_of(nv.nvmlDeviceSetMigMode, gpu, 0) == nv.NVML_ERROR_IN_USE


def test_an_unprivileged_caller_can_neither_write_nor_list(host, gpu):
    host.configure(privilege="unprivileged")
    assert code_of(nv.nvmlDeviceSetMigMode, gpu, 0) == nv.NVML_ERROR_NO_PERMISSION
    assert code_of(nv.nvmlDeviceGetMemoryInfo, gpu) == nv.NVML_ERROR_NO_PERMISSION
    instances = (nv.c_nvmlGpuInstance_t * 16)()
    assert code_of(nv.nvmlDeviceGetGpuInstances, gpu, ONE_G, instances, byref(c_uint())) == nv.NVML_ERROR_NO_PERMISSION


@pytest.mark.parametrize(
    ("fault", "results", "made"),
    [
        ("fail", [0, 999, 0], 2),
        ("fail_after", [0, 999, 0], 3),
        ("fail_from", [0, 999, 999], 1),
        ("no_effect", [0] * 3, 2),
    ],
)
def test_injected_failures(host, gpu, fault, results, made):
    host.inject(fault, write=2)
    for start, result in enumerate(results):
        if result:
            assert code_of(create, gpu, ONE_G, start, 1) == result
        else:
            create(gpu, ONE_G, start, 1)
    assert len(host.layout(0)) == made
    assert [entry["result"] for entry in host.journal()] == results


@pytest.mark.parametrize(("fault", "made"), [("kill_before", 1), ("kill_after", 2)])
def test_injected_kills(host, fault, made):
    host.seed(0)
    host.inject(fault, write=2)
    assert start_client(host, 3).wait() == -signal.SIGKILL
    assert len(host.layout(0)) == made
    assert [entry["killed"] for entry in host.journal()] == [False, True]


def test_processes_share_one_state(host):
    host.seed(0)
    host.inject("pause")
    host.use_python(sys.executable)
    clients = [subprocess.Popen([host.python, "-c", CLIENT, "2"]) for __ in range(3)]
    assert host.journal() == []
    host.inject("none")
    assert [client.wait() for client in clients] == [0, 0, 0]
    assert len(host.layout(0)) == len(host.journal()) == 6


def test_a_driver_that_is_late_and_a_gpu_that_is_lost(host, connect):
    host.set_driver("not_loaded", inits=2)
    assert [code_of(connect, host) for __ in range(2)] == [nv.NVML_ERROR_DRIVER_NOT_LOADED] * 2
    [gpu] = connect(host)
    host.configure_gpu(0, lost=True)
    assert code_of(nv.nvmlDeviceGetUUID, gpu) == nv.NVML_ERROR_GPU_IS_LOST


@pytest.mark.parametrize(
    ("driver", "expected"), [("", [True, True]), ("r470", [False, True]), ("r450", [False, False])]
)
def test_old_drivers_lack_symbols(make_host, driver, expected):
    probe = "import ctypes, sys; print([hasattr(ctypes.CDLL('libnvidia-ml.so.1'), name) for name in sys.argv[1:]])"
    symbols = ["nvmlDeviceGetGpuInstanceProfileInfoV", "nvmlDeviceCreateGpuInstanceWithPlacement"]
    output = subprocess.check_output([make_host("a100-40gb", driver=driver).python, "-c", probe, *symbols], text=True)
    assert output.strip() == str(expected)


@pytest.mark.parametrize("missing", ["lib", "state"])
def test_the_interpreter_stops_without_the_simulator(host, missing):
    (host.folder / missing).unlink()
    finished = subprocess.run([host.python, "-c", "print('ran')"], capture_output=True, text=True, check=False)
    assert (finished.returncode, finished.stdout) == (97, "")


def test_the_interpreter_has_no_pynvml_and_no_system_programs(host):
    probe = "import importlib.util, shutil; print(importlib.util.find_spec('pynvml'), shutil.which('sh'))"
    assert subprocess.check_output([host.python, "-c", probe], text=True) == "None None\n"


def test_a_unit_holds_the_gpu_while_it_runs(host, connect, install_systemd):
    systemd = install_systemd(host)
    systemd.add("nvidia-dcgm", aliases=["dcgm"], holds=[{"gpu": 0}])
    [gpu] = connect(host)
    assert nv.nvmlDeviceSetMigMode(gpu, 1) == nv.NVML_ERROR_IN_USE
    subprocess.run(["systemctl", "stop", "--", "dcgm"], check=True)
    assert nv.nvmlDeviceSetMigMode(gpu, 1) == 0
    shown = subprocess.check_output(["systemctl", "show", "--property=Id,LoadState", "dcgm", "nvsm"], text=True)
    assert shown == "Id=nvidia-dcgm.service\nLoadState=loaded\n\nId=nvsm.service\nLoadState=not-found\n"
    assert systemd.changes() == ["stop nvidia-dcgm.service"]


def test_command_line(tmp_path):
    def gpusim(*words):
        command = [sys.executable, "-S", "-m", "gpusim", "--state", str(tmp_path), *words]
        return subprocess.check_output(command, cwd=Path(__file__).parent, text=True)

    gpusim("create", "l40s", "a30", "h200", "privilege=euid")
    gpusim("seed", "1", "2g@0:1c,1c", "1g@3")
    gpusim("remove-gpu", "0")
    assert json.loads(gpusim("layouts")) == [["2g.12gb@0:1c,1c", "1g.6gb@3"], None]
    assert "c /dev/nvidia-caps/nvidia-cap138 0666 - - - 508:138\n" in gpusim("tmpfiles")
    assert "gpu1/gi0/access 138\n" in gpusim("mig-minors")
