import pytest
from cluster import Cluster
from operator_site import Site


@pytest.fixture(scope="module")
def cluster(lab):
    """The cluster as the last test left it. A test starts with `cluster.reset()`."""
    return Cluster(lab)


@pytest.fixture
def site(lab, cluster):
    return Site(lab, cluster)
