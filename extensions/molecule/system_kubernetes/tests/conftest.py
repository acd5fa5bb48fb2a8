import pytest
from cluster import Cluster


@pytest.fixture(scope="module")
def cluster(lab):
    """The cluster as the last test left it. A test starts with `cluster.reset()`."""
    return Cluster(lab)
