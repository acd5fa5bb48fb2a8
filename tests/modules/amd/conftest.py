"""Hosts for the AMD modules, which are judged by the simulated driver's state and journal."""

import pytest
from amdsim import AmdHost, build_shim
from gpusim.fleet import COLLECTIONS
from module_server import ModuleServer


@pytest.fixture(scope="session")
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
