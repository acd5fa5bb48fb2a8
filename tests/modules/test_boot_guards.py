"""What installing the MIG boot unit, and running its job, must leave alone."""

import subprocess

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._actions.boot import BootProgram
from gpusim.workloads import add_container
from mig_checks import succeeds

SHIPPED = {"digest": "d1gest", "program": "ZDFnZXN0"}


@pytest.fixture
def host(make_host):
    host = make_host("a100-80gb", "a100-80gb")
    host.seed(0, "7g@0")
    host.seed(1, "7g@0")
    return host


@pytest.fixture
def systemd(host, install_systemd):
    return install_systemd(host)


@pytest.fixture
def store(host, systemd, run_module):
    return lambda: run_module(host, "mig_boot", layout="all-7g", shipped=SHIPPED)


@pytest.mark.parametrize(("node", "requests"), [("/dev/nvidia0", []), ("/dev/null", ["daemon-reload"])])
def test_systemd_is_not_reloaded_under_a_container_that_would_lose_its_gpu(host, systemd, store, node, requests):
    add_container(host, [], mounts=["/proc/sys", node])
    succeeds(store())
    assert systemd.changes() == requests
    assert (host.root / "etc/systemd/system/multi-user.target.wants/slicewise-mig.service").is_symlink()


def test_a_gpu_that_has_gone_missing_is_not_dropped_from_the_record(host, store):
    succeeds(store())
    record = host.root / "var/lib/slicewise/boot/mig.json"
    before = record.read_text()
    host.remove_gpu(1)
    result = store()
    assert record.read_text() == before
    assert "missing: 0000:11:00.0" in result["msg"]


def test_the_job_writes_nothing_to_a_busy_gpu_and_restores_the_other(host, store, tmp_path):
    succeeds(store())
    host.seed(0, "3g@0", "3g@4")
    host.seed(1)
    host.start_job(0, 4, name="trainer")
    program = tmp_path / "mig.pyz"
    program.write_bytes(BootProgram("mig").zipped())

    run = subprocess.run([host.python, "-I", program], capture_output=True, text=True, check=False)

    assert {entry["gpu"] for entry in host.journal()} == {1}
    assert host.layouts() == [["3g.40gb@0", "3g.40gb@4"], ["7g.80gb@0"]]
    assert run.returncode == 1
    assert "trainer" in run.stderr
