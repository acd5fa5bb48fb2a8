"""The selftest's module, judged by the simulator's state and journal."""

import itertools
import json
import re

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Busy
from ansible_collections.slicewise.gpu.plugins.module_utils._core.gpus.exclusion import Exclusion
from ansible_collections.slicewise.gpu.plugins.module_utils._core.holders.rule import BusyRule
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.nvml import session
from ansible_collections.slicewise.gpu.plugins.module_utils._core.run.runs import Run
from ansible_collections.slicewise.gpu.plugins.module_utils._core.selftest.gpu_under_test import GpuUnderTest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.selftest.results import shareable
from ansible_collections.slicewise.gpu.plugins.plugin_utils._selftest import result_file

ODD = ["4g@0:1c@3,2c@0", "1g@5:none", "1g@6"]
CAPPED = {"persistence": 1, "power_cap_mw": 120000}


@pytest.fixture
def selftest(run_module):
    return lambda host, **options: run_module(host, "gpu_selftest", **{"gpu": 0, "state": "tested", **options})


def state(host):
    return host.shape(), host.settings()


def record(host):
    return host.root / "var/lib/slicewise/interrupted.json"


def outcomes(result):
    return {finding["name"]: finding["outcome"] for finding in result["report"]["findings"]}


def observed(result, name):
    return next(finding["observed"] for finding in result["report"]["findings"] if finding["name"] == name)


def assert_shareable(host, report):
    text = json.dumps(report)
    assert not re.search(r"[0-9a-f]{8}-[0-9a-f]{4}|[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]|secret", text)
    assert str(host.folder) not in text


@pytest.mark.parametrize(
    ("model", "seeds", "options", "tried"),
    [
        ("a100-80gb", ODD, {"fresh_uuids": True, "newest_first": True}, "compute_positions"),
        ("a100-80gb", ["3g@4:2c,1c"], {"driver": "r470"}, "old_drivers"),
        ("a30", None, {"no_profiles_while_off": True}, "media_profiles"),
        ("h100-80gb", ["2g@2"], {"disable_stays_pending": True}, "cancel_pending_mode"),
        ("h200", None, {"no_names_while_off": True}, "profiles_while_off"),
        ("rtx-pro-6000", [], {}, "layout_changes"),
        ("a30", None, {"wrong_profiles_while_off": True}, "profiles_while_off"),
        ("b200", ["7g@0:4c,3c"], {"invalid_empty_slots": True}, "compute_positions"),
    ],
)
def test_the_simulator_passes_and_only_its_gpu_is_written(make_host, selftest, model, seeds, options, tried):
    host = make_host(model, model, **options)
    host.seed(0, "1g@0")
    host.start_job(0, start=0)
    if seeds is not None:
        host.set_mode(1, True)
        host.seed(1, *seeds)
    cap = int(host.settings()[1]["power_limit_w"] - 25) * 1000
    host.configure_gpu(
        1, persistence=1, power_cap_mw=cap, compute_mode="exclusive_process" if seeds is None else "default"
    )
    before, neighbour = state(host), host.gpus()[0]

    result = selftest(host, gpu=" 1 ")

    assert not result.get("failed"), result["msg"]
    assert state(host) == before and host.gpus()[0] == neighbour and not record(host).exists()
    journal = host.journal()
    assert {write["gpu"] for write in journal} == {1}
    assert "set_ecc" not in {write["action"] for write in journal}
    assert max(int(write["subject"]) for write in journal if write["action"] == "set_power_limit") == cap
    made = {write["subject"] for write in journal if write["action"] == "create_gi" and not write["result"]}
    assert len(made) == len(result["report"]["profiles"]) > 0
    assert set(outcomes(result).values()) == {"as_simulated", "not_tried"}
    assert {outcomes(result)[name] for name in (tried, "reset_for_mode", "power_limit_under_mig")} == {"as_simulated"}
    accepted = sum(write["action"] == "destroy_gi" and not write["result"] for write in journal)
    assert result["report"]["write_seconds"]["destroy_gpu_instance"]["count"] == accepted
    assert result["report"]["version"] == 1
    assert_shareable(host, result["report"])


def test_check_mode_only_reads(host, selftest):
    result = selftest(host, check=True)
    assert host.journal() == [] and not record(host).exists()
    assert [name for name, outcome in outcomes(result).items() if outcome != "not_tried"] == ["profiles_while_off"]


def test_names_stay_with_their_slices(host, selftest, run_module):
    layout = [{"instances": [{"profile": "3g", "name": "secret"}]}]
    run_module(host, "mig_layout", layout=layout)
    assert_shareable(host, selftest(host)["report"])
    assert not run_module(host, "mig_layout", layout=layout, check=True)["changed"]


@pytest.mark.parametrize(
    ("model", "target", "outcome"),
    [
        ("h100-80gb", "/dev/null", "as_simulated"),
        ("a30", "/dev/null", "differs"),
        ("a30", "/dev/tty", "not_tried"),  # It cannot be opened in a session that has no terminal.
    ],
)
def test_a_difference_that_the_collection_copes_with_does_not_fail(make_host, selftest, model, target, outcome):
    """The simulator does not see who opens a node, so its Ampere card goes against the assumption here."""
    host = make_host(model)
    node = host.root / f"dev/nvidia{host.gpus()[0]['minor']}"
    node.parent.mkdir(exist_ok=True)
    node.unlink(missing_ok=True)
    node.symlink_to(target)
    before, result = state(host), selftest(host)
    assert not result.get("failed") and outcomes(result)["open_gpu"] == outcome and state(host) == before


def test_a_difference_that_would_break_the_collection_fails(make_host, selftest):
    host = make_host("a30")
    host.refuse("nvmlDeviceSetPersistenceMode", 3)
    before, result = state(host), selftest(host)
    assert result["failed"] and result["undone"] and state(host) == before
    assert (outcomes(result)["persistence_under_mig"], outcomes(result)["layout_changes"]) == ("failed", "as_simulated")


@pytest.mark.parametrize(("seeds", "profiles"), [(["2g@0"], "as_simulated"), ([], "not_tried")])
def test_a_mode_that_needs_a_reboot_is_not_left_pending(make_host, selftest, seeds, profiles):
    host = make_host("a30")
    if seeds:
        host.seed(0, *seeds)
    host.configure_gpu(0, reset="required")
    before, result = state(host), selftest(host)
    assert not result.get("failed") and state(host) == before
    assert "reboot" in observed(result, "mode_changes") and outcomes(result)["profiles"] == profiles


@pytest.mark.parametrize(
    ("prepare", "options", "words"),
    [
        (lambda host: None, {"gpu": None}, "is not set"),
        (lambda host: None, {"gpu": "all"}, "must name one GPU"),
        (lambda host: None, {"gpu": "0,1"}, "must name one GPU"),
        (lambda host: None, {"gpu": 7}, "has no GPU 7"),
        (lambda host: None, {"gpu": 1}, "does not support MIG"),
        (lambda host: None, {"exclude": [0]}, "gpu_exclude"),
        (lambda host: host.configure_gpu(0, virtualization=2), {}, "vGPU"),
        (lambda host: host.set_mode(0, False, pending=True), {}, "MIG mode pending"),
        (lambda host: host.configure_gpu(0, ecc=1, ecc_pending=0), {}, "ECC pending"),
        (lambda host: host.configure_gpu(0, **CAPPED), {"services": ["nvidia-persistenced"]}, "would lose its power"),
        (lambda host: (host.seed(0, "1g@0", "1g@1"), host.start_job(0, start=1)), {}, "is held by"),
    ],
)
def test_a_refusal_writes_nothing(make_host, selftest, prepare, options, words):
    host = make_host("a30", "l40s")
    prepare(host)
    assert words in selftest(host, state="planned", **options)["summary"]
    result = selftest(host, **options)
    assert result["failed"] and words in result["msg"] and host.journal() == [] and not record(host).exists()


def test_a_holder_that_no_list_shows_keeps_its_slice_and_its_name_private(make_host, selftest):
    host = make_host("a30")
    host.seed(0, "1g@0", "2g@2")
    host.hold(0, start=2, ci=0, name="secret")
    before, result = state(host), selftest(host)
    assert result["reason"] == "busy" and state(host) == before
    assert_shareable(host, result["report"])


@pytest.fixture
def seeded(make_host):
    def make():
        host = make_host("a30")
        host.seed(0, "2g@0:1c@1", "1g@3")
        host.configure_gpu(0, **CAPPED)
        return host

    return make


@pytest.mark.parametrize("fault", ["fail", "fail_after", "no_effect", "kill_after"])
def test_the_gpu_comes_back_from_a_fault_at_any_stage(seeded, selftest, run_module, fault):
    clean = seeded()
    selftest(clean)
    count = len(clean.journal())
    for write in [*range(1 + len(fault) % 5, count - 1, 14), count - 1]:
        host = seeded()
        before = state(host)
        host.inject(fault, write=write)
        result = selftest(host)
        assert result.get("failed") or fault == "no_effect", write
        assert_shareable(host, result.get("report"))
        if result.get("failed") and not result["undone"]:
            assert record(host).exists()
            assert not run_module(host, "gpu_restore", state="restored")["failed"]
        assert state(host) == before and not record(host).exists(), write


def test_after_a_kill_every_plan_knows_and_the_next_test_heals(make_host, selftest, run_module):
    host = make_host("a30", "a30")
    host.seed(0, "2g@2")
    before = state(host)
    host.inject("kill_after", write=9)
    assert selftest(host)["failed"] and state(host) != before

    plan = run_module(host, "mig_plan")
    assert plan["status"] == "differs" and "puts back the slices" in plan["summary"]
    assert "was interrupted" in selftest(host, gpu=1)["msg"]
    assert not selftest(host).get("failed") and state(host) == before and not record(host).exists()


def test_the_way_back_spares_a_job_that_has_come(make_host, selftest, run_module):
    host = make_host("a30")
    host.seed(0, "4g@0")
    for write in itertools.count(4):
        host.inject("kill_after", write=write)
        selftest(host)
        if host.layout(0) and host.layout(0) != ["4g.24gb@0"] and ":" not in host.layout(0)[0]:
            break
    host.start_job(0, start=int(host.layout(0)[0][-1]))
    host.clear_journal()
    assert "cannot be put back while it is held" in run_module(host, "gpu_restore", state="restored")["warnings"][0]
    assert run_module(host, "mig_plan")["status"] == "busy" and record(host).exists()
    assert {write["action"] for write in host.journal()} <= {"set_power_limit"}


def test_an_interrupted_apply_keeps_its_record(host, selftest, run_module):
    host.inject("kill_after", write=2)
    run_module(host, "mig_layout", layout="all-balanced")
    host.clear_journal()
    assert "Run `apply`" in selftest(host)["msg"] and host.journal() == [] and record(host).exists()


def test_a_job_that_comes_between_two_trials_ends_them(host, enter_host):
    enter_host(host).seed(0, "1g@0")
    with session() as nvml:
        tested = GpuUnderTest(nvml, 0, BusyRule(), lambda _write: None, Run("alone"), Exclusion())
        host.start_job(0, start=0)
        with pytest.raises(Busy):
            tested.switch_mode(True)
        with pytest.raises(Busy), tested.probing("write"):
            pass


def test_an_error_is_shared_without_the_words_of_the_host():
    message = (
        "node1: Could not create GPU instance 1g.6gb at 0 on GPU 1 (A30): nvmlX failed: Unknown Error. "
        "It remains to put 0000:07:00.0 back once it is no longer held by alice."
    )
    assert shareable(message) == "Could not create GPU instance 1g.6gb at 0. nvmlX failed: Unknown Error."
    assert "node1" not in shareable("Failed to connect to node1")


def test_a_mode_that_cannot_be_cancelled_fails_and_is_not_left_pending(make_host, selftest):
    clean, host = (make_host("a30", disable_stays_pending=True) for _twin in range(2))
    selftest(clean)
    request = next(number for number, write in enumerate(clean.journal(), start=1) if write["status"])
    before = state(host)
    host.inject("no_effect", write=request + 1)
    result = selftest(host)
    assert result["failed"] and outcomes(result)["cancel_pending_mode"] == "failed" and state(host) == before


def test_a_locked_power_limit_is_no_fault_of_mig(host, selftest):
    host.refuse("nvmlDeviceSetPowerManagementLimit", 4)
    result = selftest(host)
    assert not result["failed"], result["msg"]
    found = outcomes(result)
    assert (found["power_limit_under_mig"], found["mode_changes"]) == ("not_tried", "as_simulated")


def test_a_run_that_could_make_no_slice_has_not_passed(host, selftest):
    host.configure_gpu(0, reset="required")
    assert result_file({}, selftest(host))["outcome"] == "incomplete"
