"""Fixtures for every suite: simulated hosts, and ways to run modules and playbooks on them."""

import ctypes
import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

TESTS = Path(__file__).resolve().parent
sys.path[:0] = [str(TESTS), str(TESTS / "simulator"), str(TESTS.parent / ".build" / "collections")]
# Or each call of a stand-in program would compile the simulator again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(TESTS.parent / ".build" / "cache" / "hypothesis"))

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--sample-modules", action="store_true", help="run only the first test of each file in modules/")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--sample-modules"):
        first = {item.path: item for item in reversed(items) if TESTS / "modules" in item.path.parents}
        items[:] = [item for item in items if first.get(item.path, item) is item]


@pytest.fixture(scope="session")
def simulator():
    """The folder of the built libraries."""
    from gpusim.fleet import LIBRARIES

    subprocess.run(["make", "-s", "-C", str(TESTS / "simulator"), f"OUT={LIBRARIES}"], check=True)
    return LIBRARIES


@pytest.fixture
def make_host(simulator, tmp_path):
    """make_host("a100-80gb", "h200", driver="r470", **settings) gives a gpusim.Host with MIG off."""
    from gpusim import Host

    numbers = itertools.count()

    def make(*models, driver="", **host_settings):
        return Host.create(tmp_path / f"host{next(numbers)}", *models, library=simulator / driver, **host_settings)

    return make


@pytest.fixture
def host(make_host):
    """A host with one A100 80GB."""
    return make_host("a100-80gb")


@pytest.fixture(scope="session")
def module_server():
    from gpusim.fleet import COLLECTIONS
    from module_server import ModuleServer

    server = ModuleServer(COLLECTIONS)
    yield server
    server.close()


@pytest.fixture(scope="session")
def run_module(module_server):
    """run_module(host, "mig_layout", layout=..., check=False, diff=False, env=None) gives the module's result."""
    return module_server.run


@pytest.fixture
def install_systemd():
    """install_systemd(host) puts a stand-in systemctl on the host's PATH and gives its gpusim.systemd.Systemd."""
    from gpusim.systemd import Systemd

    return Systemd.install


@pytest.fixture
def fleet(tmp_path):
    """fleet.add("node1", host, **variables), then fleet.play(playbook or tasks, "--check", **extra_vars)."""
    from gpusim.fleet import Fleet

    return Fleet(tmp_path, config=TESTS / "ansible.cfg")


@pytest.fixture
def enter_host(simulator, monkeypatch):
    """enter_host(host) points this process, and pynvml in it, at a simulated host with the current driver."""

    def enter(host):
        ctypes.CDLL(str(simulator / "libnvidia-ml.so.1"))
        monkeypatch.setenv("GPUSIM_STATE", str(host.folder))
        monkeypatch.setenv("SLICEWISE_ROOT", str(host.root))
        monkeypatch.setenv("PATH", str(host.bin))
        return host

    return enter
