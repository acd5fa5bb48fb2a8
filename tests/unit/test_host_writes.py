"""The lock that orders runs, and the write that replaces a file whole."""

import resource

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base import records
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Busy
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.host import write_atomically
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.converge import apply_layout


def test_a_second_run_writes_nothing_until_the_first_has_let_go(host, enter_host, monkeypatch):
    enter_host(host)
    monkeypatch.setattr(records, "LOCK_WAIT_SECONDS", 0)
    options = {"layout": "all-7g", "protect": [], "services": [], "on_busy": "fail", "timeout": 0, "change_timeout": 60}

    with records.host_lock(), pytest.raises(Busy, match="Another run"):
        apply_layout(options, check_mode=False)
    assert host.journal() == []

    apply_layout(options, check_mode=False)
    assert host.layout(0) == ["7g.80gb@0"]


def test_a_write_that_runs_out_of_room_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "record.json"
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (8, limits[1]))
        try:
            write_atomically(path, b"more than eight bytes")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"record.json": b"old"}
