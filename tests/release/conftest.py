import pytest
from released import COMMITS, install_release


@pytest.fixture(scope="session", params=COMMITS)
def release(request, tmp_path_factory):
    """Each release in turn, installed: the value for ANSIBLE_COLLECTIONS_PATH."""
    return install_release(tmp_path_factory.mktemp("release"), request.param)
