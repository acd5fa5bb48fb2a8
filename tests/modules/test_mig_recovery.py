"""A driver that hangs, signals, a dead GPU, and two runs on one host."""

import json
import signal
import subprocess
import threading

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._actions.boot import BootProgram
from mig_checks import before_write, converges, refused, succeeds

SHIPPED = {"digest": "d1gest", "program": "ZDFnZXN0"}
HALVES, WHOLE = ["3g.40gb@0", "3g.40gb@4"], ["7g.80gb@0"]


@pytest.fixture
def host(make_host):
    host = make_host(*["h100-80gb"] * 3)
    for gpu in range(3):
        host.seed(gpu, *HALVES)
    return host


def test_a_write_that_never_returns_is_named_and_is_not_made_later(host, run_module):
    host.inject("pause", write=3)
    result = run_module(host, "mig_layout", layout="all-7g", change_timeout=2)
    host.inject("none")

    assert (result["reason"], result["changed"], result["hung"]) == ("driver", True, True)
    assert "hung when asked to destroy" in result["msg"]
    assert len(host.journal()) == 2
    converges(run_module, host, "mig_layout", layout="all-7g")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_lets_the_change_end_and_brings_the_services_back(host, module_server, install_systemd, number):
    systemd = install_systemd(host)
    systemd.add("nvidia-dcgm")
    module_server.run(host, "dcgm_service", state="stopped")
    assert systemd.active() == []

    with before_write(host, 3, lambda: module_server.signal(number)):
        module_server.run(host, "mig_layout", layout="all-7g")

    assert host.layouts() == [WHOLE] * 3
    assert systemd.active() == ["nvidia-dcgm.service"]


def test_a_signal_during_a_wait_brings_the_services_back(host, module_server, install_systemd):
    systemd = install_systemd(host)
    systemd.add("nvidia-dcgm")
    module_server.run(host, "dcgm_service", state="stopped")
    host.start_job(0, 0)

    timer = threading.Timer(1.5, module_server.signal, [signal.SIGTERM])
    timer.start()
    result = module_server.run(host, "mig_layout", layout="all-7g", on_busy="wait", timeout=60)
    timer.join()

    assert (result["reason"], systemd.active()) == ("busy", ["nvidia-dcgm.service"])
    assert "Waited" not in result["msg"]


def test_the_layout_from_before_a_killed_run_is_kept_until_one_has_come_through(host, run_module):
    before = run_module(host, "mig_plan", layout="all-7g", persist=False)["previous_layout"]
    for write in (3, 5):
        host.inject("kill_after", write)
        run_module(host, "mig_layout", layout="all-7g")
        assert run_module(host, "mig_plan", layout="all-7g", persist=False)["interrupted_layout"] == before
    succeeds(run_module(host, "mig_layout", layout="all-7g"))
    assert not run_module(host, "mig_plan", layout="all-3g", persist=False).get("interrupted_layout")


def test_the_slower_of_two_runs_is_refused(host, run_module, install_systemd):
    systemd = install_systemd(host)
    systemd.add("nvidia-dcgm")
    seen = run_module(host, "mig_plan", layout="all-7g", persist=False)["stamp"]
    first, second = ({"run": name, "seen": seen} for name in ("first", "second"))

    succeeds(run_module(host, "dcgm_service", state="stopped", run=first))
    for module, options in [
        ("mig_layout", {"layout": "all-disabled"}),
        ("mig_boot", {"state": "absent"}),
        ("dcgm_service", {"state": "restored"}),
    ]:
        assert "Another run (first)" in run_module(host, module, run=second, **options)["msg"]

    assert (host.journal(), systemd.active()) == ([], [])
    succeeds(run_module(host, "mig_layout", layout="all-7g", run=first))


@pytest.mark.parametrize("name", [1, "0000:11:00.0", "00000000:11:00.0", "its UUID"])
def test_an_excluded_dead_gpu_blocks_no_other_in_a_run_or_at_boot(host, run_module, install_systemd, tmp_path, name):
    install_systemd(host)
    name = host.uuid(1) if name == "its UUID" else name
    succeeds(run_module(host, "mig_boot", layout="all-3g", shipped=SHIPPED))
    host.configure_gpu(1, lost=True)
    refused(run_module, host, "mig_layout", "driver", "GPU 1", "gpu_exclude", layout="all-7g")

    converges(run_module, host, "mig_layout", layout="all-7g", exclude=[name])
    succeeds(run_module(host, "mig_boot", layout="all-7g", shipped=SHIPPED, exclude=[name]))
    host.reboot()
    program = tmp_path / "mig.pyz"
    program.write_bytes(BootProgram("mig").zipped())
    boot = subprocess.run([host.python, "-I", program], capture_output=True, text=True, check=False)

    assert boot.returncode == 0, boot.stderr
    assert host.layouts() == [WHOLE, None, WHOLE]
    assert run_module(host, "mig_plan", layout="all-7g", shipped=SHIPPED, exclude=[name])["status"] == "converged"
    assert json.loads((host.root / "var/lib/slicewise/excluded.json").read_text())["version"] == 1


def test_an_excluded_gpu_that_works_is_left_alone_and_marked(host, run_module):
    converges(run_module, host, "mig_layout", layout=[{"gpus": [0, 1], "instances": {"7g": 1}}], exclude=host.uuid(1))
    assert host.layouts() == [WHOLE, HALVES, HALVES]
    gpus = run_module(host, "gpu_facts", exclude="1")["ansible_facts"]["gpus"]
    assert [gpu["excluded"] for gpu in gpus] == [False, True, False]


@pytest.mark.parametrize("name", [0, 7, "0000:99:00.0", "GPU-11111111-2222-3333-4444-555555555555"])
def test_excluding_one_gpu_does_not_excuse_another(host, run_module, name):
    host.configure_gpu(2, lost=True)
    refused(run_module, host, "mig_layout", "driver", "GPU 2", layout="all-7g", exclude=[name])
