"""A failure at any write is undone, and a kill at any write is healed by the next run."""

import pytest
from mig_checks import counts, succeeds, unchanged

LAYOUT = [
    {"gpus": [0], "instances": [{"profile": "3g", "compute": ["2c", "1c"]}, {"profile": "2g"}, {"profile": "1g"}]},
    {"gpus": [1], "instances": {"7g": 1}},
    {"gpus": [2], "mig": False},
]
WRITES = 14


@pytest.fixture
def make_changing_host(make_host):
    """A host on which LAYOUT takes every kind of write, beside a running job."""

    def make(**settings):
        host = make_host("a100-80gb", "h100-80gb", "h200", **settings)
        host.seed(0, "1g@0", "1g@1:none", "1g.10gb+me@2", "3g@4:1c@1")
        host.seed(2, "1g.35gb@2:1c")
        host.start_job(0, 0)
        return host

    return make


def devices(host):
    """Each compute instance's profile and position, which shape() leaves out."""
    return [
        [sorted((ci["start"], ci["profile_id"]) for ci in gi["compute"]) for gi in gpu["instances"]]
        for gpu in host.gpus()
    ]


def assert_converged(host):
    assert counts(host, 0) == {"3g.40gb:1c,2c": 1, "2g.20gb": 1, "1g.10gb": 1}
    assert host.shape()[1:] == [(True, True, ["7g.80gb@0"]), (False, False, None)]


def test_the_change_takes_as_many_writes_as_the_faults_cover(make_changing_host, run_module):
    host = make_changing_host()
    succeeds(run_module(host, "mig_layout", layout=LAYOUT))
    assert_converged(host)
    assert len(host.journal()) == WRITES
    assert len({entry["action"] for entry in host.journal()}) == 5


@pytest.mark.parametrize("write", range(1, WRITES + 1))
@pytest.mark.parametrize("fault", ["fail", "fail_after", "no_effect"])
def test_a_failure_leaves_the_host_as_it_was(make_changing_host, run_module, fault, write):
    host = make_changing_host(fresh_uuids=True)
    before = host.shape(), devices(host)
    host.inject(fault, write)
    result = run_module(host, "mig_layout", layout=LAYOUT)
    if fault == "no_effect" and not result["failed"]:  # The next write was refused, and the GPU was planned anew.
        assert any(entry["refused"] for entry in host.journal())
        assert_converged(host)
        return
    assert result["failed"]
    assert result["reason"] == "driver" or fault == "no_effect"
    assert "GPU " in result["msg"]
    assert (host.shape(), devices(host)) == before


@pytest.mark.parametrize("write", range(1, WRITES + 1))
@pytest.mark.parametrize("fault", ["kill_before", "kill_after"])
def test_a_kill_is_healed_by_the_next_run(make_changing_host, run_module, fault, write):
    host = make_changing_host()
    host.inject(fault, write)
    assert "was killed when asked to" in run_module(host, "mig_layout", layout=LAYOUT)["msg"]
    succeeds(run_module(host, "mig_layout", layout=LAYOUT))
    assert_converged(host)
    assert len(host.journal()) == WRITES + (fault == "kill_before")
    unchanged(run_module, host, "mig_layout", layout=LAYOUT)


def test_a_failed_undo_says_what_is_left(host, run_module):
    host.seed(0, "3g@0", "3g@4")
    host.inject("fail_from", 3)
    result = run_module(host, "mig_layout", layout="all-7g")
    assert (result["failed"], result["changed"], result["reason"]) == (True, True, "driver")
    assert host.layout(0) == ["3g.40gb@0:none", "3g.40gb@4:none"]
    assert [step.split(" on GPU 0")[0] for step in result["left"]] == [
        "create compute instance 3g.40gb at 0",
        "create compute instance 3g.40gb at 4",
    ]
    assert all(step in result["msg"] for step in result["left"])

    host.inject("none")
    succeeds(run_module(host, "mig_layout", layout=result["previous_layout"]))
    assert host.layout(0) == ["3g.40gb@0", "3g.40gb@4"]


def test_one_gpu_that_cannot_be_undone_does_not_stop_the_undo_of_the_others(make_host, run_module):
    host = make_host("a100-80gb", "a100-80gb", "a100-80gb")
    host.seed(0)
    host.seed(1, "7g@0:none")
    host.seed(2)
    host.refuse("nvmlDeviceCreateGpuInstance", 999)
    layout = [{"gpus": [0], "mig": False}, {"gpus": [1], "instances": {}}, {"gpus": [2], "instances": {"7g": 1}}]
    result = run_module(host, "mig_layout", layout=layout)
    assert (result["failed"], result["changed"]) == (True, True)
    assert "GPU 1" in result["msg"]
    assert host.layouts() == [[], [], []]


def test_a_failure_that_cancelled_a_stray_pending_mode_says_so(host, run_module):
    host.seed(0, "3g@0")
    host.set_mode(0, True, pending=False)
    host.refuse("nvmlComputeInstanceDestroy", 999)
    result = run_module(host, "mig_layout", layout="all-7g")
    assert (result["failed"], result["changed"]) == (True, True)
    assert "cancelled" in result["msg"]
    assert host.shape() == [(True, True, ["3g.40gb@0"])]


@pytest.mark.parametrize(
    ("module", "options"),
    [
        ("mig_mode", {"state": "disabled", "force": True}),
        ("gpu_instance", {"profile": "1g", "count": 3, "compute": True}),
        ("compute_instance", {"gpus": "all", "state": "absent"}),
    ],
)
def test_the_small_modules_undo_too(make_host, run_module, module, options):
    host = make_host("a100-80gb", "a30")
    host.seed(0, "3g@4:2c,1c")
    host.seed(1, "1g@3")
    before = host.shape()
    host.inject("fail", 3)
    assert run_module(host, module, **options)["reason"] == "driver"
    assert host.shape() == before


def test_undo_on_r470_which_cannot_place_compute_instances(make_host, run_module):
    host = make_host("a100-80gb", driver="r470")
    host.seed(0, "7g@0:1c,1c,2c,3c")
    host.inject("fail", 6)
    assert run_module(host, "mig_layout", layout="all-1g")["reason"] == "driver"
    assert counts(host) == {"7g.80gb:1c,1c,2c,3c": 1}
