"""The running plugin's settings, as the host finds them."""

import os

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.processes import Process
from ansible_collections.slicewise.gpu.plugins.module_utils._core.kubernetes.plugin import running_plugins

UID = "0b0e7a52-1111-4222-8333-444455556666"


@pytest.fixture
def container(tmp_path, monkeypatch):
    """The root of a plugin whose config file is still to be made."""
    monkeypatch.setenv("SLICEWISE_ROOT", str(tmp_path))
    process = tmp_path / "proc/7"
    for folder in ("config", "available-configs/..2026"):
        (process / "root" / folder).mkdir(parents=True)
    (process / "cgroup").write_text(f"0::/kubepods/pod{UID}/main\n")
    (process / "environ").write_text("CONFIG_FILE=/config/config.yaml\0MIG_STRATEGY=mixed\0TOKEN=secret\0")
    return process / "root"


def found():
    return running_plugins({7: Process(7, "nvidia-device-p", 1, None)})


def test_the_links_of_a_config_map_are_followed_inside_the_container(container):
    (container / "available-configs/..2026/a100").write_text("version: v1")
    (container / "available-configs/..data").symlink_to("..2026")
    (container / "available-configs/a100").symlink_to("..data/a100")
    (container / "config/config.yaml").symlink_to("/available-configs/a100")
    assert found() == {UID: {"environment": {"MIG_STRATEGY": "mixed"}, "config": "version: v1"}}


@pytest.mark.parametrize("target", ["../../environ", "config.yaml", "missing", "pipe"])
def test_what_is_no_file_of_the_container_is_unknown(container, target):
    os.mkfifo(container / "config/pipe")
    (container / "config/config.yaml").symlink_to(target)
    assert found() == {}
