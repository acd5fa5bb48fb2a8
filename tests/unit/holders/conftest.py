"""A host with a partitioned and a whole GPU, and a look at who holds its devices."""

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.gpus.exclusion import Exclusion
from ansible_collections.slicewise.gpu.plugins.module_utils._core.holders.nvidia import mark
from ansible_collections.slicewise.gpu.plugins.module_utils._core.holders.rule import BusyRule
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.driver import read_gpus


@pytest.fixture
def host(make_host, enter_host):
    host = enter_host(make_host("a100-80gb", "a100-80gb"))
    host.seed(0, "3g@0", "3g@4:2c,1c")
    (host.root / "dev").mkdir()
    return host


@pytest.fixture
def held():
    """held(units, protect) maps the UUID of each device that has holders to what a message calls them."""

    def look(units=(), protect=None):
        gpus = mark(read_gpus(Exclusion()), BusyRule(protect, units))
        devices = [*gpus, *(part for gpu in gpus for instance in gpu.instances for part in instance.compute)]
        return {device.uuid: list(map(str, device.holders)) for device in devices if device.holders}

    return look
