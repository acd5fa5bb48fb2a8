import pytest


@pytest.fixture
def add(fleet, make_host):
    """add("node1", **variables) gives an A30 host that wants all-balanced, with no services and no boot unit."""

    def add_host(name, model="a30", **variables):
        defaults = {"mig_layout": "all-balanced", "mig_services": [], "mig_persist": False}
        return fleet.add(name, make_host(model), **{**defaults, **variables})

    return add_host
