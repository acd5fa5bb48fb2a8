import functools

import pytest


def run(lab, playbook, hosts, fails=False, **variables):
    return lab.playbook(playbook, limit=hosts, variables=variables, fails=fails)


@pytest.fixture
def apply(lab):
    """apply("node1,node2", mig_layout=...) runs slicewise.gpu.apply on those hosts."""
    return functools.partial(run, lab, "slicewise.gpu.apply")


@pytest.fixture
def role(lab):
    """The same with the role mig alone, which takes fewer tasks."""
    return functools.partial(run, lab, "role.yml")
