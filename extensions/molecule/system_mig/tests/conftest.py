import pytest


@pytest.fixture
def apply(lab):
    """apply("node1,node2", mig_layout=...) runs slicewise.gpu.apply on those hosts."""

    def run(hosts, *arguments, fails=False, **variables):
        return lab.playbook("slicewise.gpu.apply", *arguments, limit=hosts, variables=variables, fails=fails)

    return run
