import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Busy, DriverError, Invalid
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import drains
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm.settings import PASS_REASON
from slurmsim import Killed, Slurm

SHORT = "gres/gpu count reported lower than configured (3 < 4)"
OURS = "changing GPUs"
TEXTS = [
    "bad DIMM",
    '"quoted"',
    "a [root@now]",
    "State=IDLE; $(id) {{ x }} #1 größer",
    "two\nlines",
    "x : Not responding",
]


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    cluster = Slurm(tmp_path, monkeypatch)
    cluster.add("n1", gres="gpu:1g.10gb:7(S:0-1)")
    return cluster


def node(state, name="n1", check=False, **options):
    defaults = {"reason": OURS, "timeout": 60, "max_unavailable": None, "gres": None, "started_after": None}
    defaults.update(config_dir=None, bin_dir=None, only_idle=False, reserve_as=None)
    return drains.set_state({**defaults, "name": name, "state": state, **options}, check)


@pytest.mark.parametrize("reason", [text for text in TEXTS if "\n" not in text])
def test_our_drain_is_made_once_and_released_once(slurm, reason):
    assert [node("drained", reason=reason)["changed"] for __ in range(2)] == [True, False]
    assert slurm.state("n1") == ("IDLE+DRAIN", reason)
    assert [node("undrained")["changed"] for __ in range(2)] == [True, False]
    assert slurm.state("n1") == ("IDLE", "")
    assert not drains.RECORD.path.exists()


@pytest.mark.parametrize("state", ["IDLE+DRAIN", "IDLE+FAIL", "DOWN", "DOWN+DRAIN"])
@pytest.mark.parametrize("reason", [*TEXTS, OURS])
def test_an_administrators_state_and_reason_outlive_a_bad_registration(slurm, state, reason):
    found = slurm.add("n1", state, reason)
    assert not node("empty")["ours"]
    slurm.register("n1", fault=SHORT)
    if "FAIL" in state:
        found.flags.remove("DRAIN")  # Slurm does not drain a failing node.
    slurm.register("n1")
    result = node("undrained", gres="")
    assert slurm.state("n1") == (state, reason)
    assert "State=RESUME" in result["warnings"][0]


def test_a_drain_without_a_record_is_never_released(slurm):
    slurm.add("n1", "IDLE+DRAIN", OURS)
    node("undrained")
    assert slurm.changes == []


def test_an_administrator_takes_our_drain_over_during_the_wait(slurm):
    found = slurm.add("n1", "MIXED", jobs=["7"])

    def during_the_wait(argv):
        if argv[0] == "squeue" and found.reason == OURS:
            found.reason, found.base, found.jobs = "bad DIMM", "IDLE", []

    slurm.before_call = during_the_wait
    node("empty")
    slurm.register("n1", fault=SHORT)
    slurm.register("n1")
    node("undrained")
    assert slurm.state("n1") == ("IDLE+DRAIN", "bad DIMM")


def test_a_record_of_a_killed_run_does_not_claim_a_later_drain(slurm):
    node("drained")
    slurm.add("n1", "IDLE+DRAIN", "Kill task failed")
    node("drained")
    node("undrained")
    assert slurm.state("n1") == ("IDLE+DRAIN", "Kill task failed")


@pytest.mark.parametrize("calls", range(12))
def test_a_run_that_is_killed_at_any_call_is_finished_by_the_next(slurm, calls):
    left = iter(range(calls))

    def kill(_argv):
        if next(left, None) is None:
            raise Killed

    slurm.before_call = kill
    with pytest.raises(Killed):
        node("drained")
        node("drained", reason="another reason")
        node("undrained")
    slurm.before_call = lambda argv: None
    node("undrained")
    assert slurm.state("n1") == ("IDLE", "")


def test_our_node_comes_back_after_a_bad_registration_and_a_long_reboot(slurm):
    node("drained")
    slurm.register("n1", fault=SHORT)
    slurm.fall_silent("n1")
    slurm.register("n1")
    node("undrained", gres="gpu:1g.10gb:7")
    assert slurm.state("n1") == ("IDLE", "")


@pytest.mark.parametrize(("reason", "state"), [("bad PSU", "DOWN"), ("Not responding", "IDLE")])
def test_return_to_service_frees_only_a_node_that_slurm_itself_set_down(slurm, reason, state):
    found = slurm.add("n1", "DOWN", reason)
    node("drained")
    found.base = "IDLE"
    assert "DRAIN" in found.flags
    node("undrained")
    assert slurm.state("n1")[0] == state


@pytest.mark.parametrize(("state", "jobs"), [("MIXED", ["7"]), ("IDLE", ["7"]), ("IDLE+COMPLETING", [])])
def test_running_suspended_and_completing_jobs_are_waited_for(slurm, state, jobs):
    slurm.add("n1", state, jobs=jobs)
    with pytest.raises(Busy, match="After 60 seconds") as refusal:
        node("empty")
    assert ("jobs 7 (user ml). Job 7 has no time limit" if jobs else "jobs that are completing.") in str(refusal.value)
    assert slurm.state("n1") == (f"{state}+DRAIN", OURS)


def test_a_wait_that_runs_out_says_when_the_last_of_many_jobs_ends(slurm):
    slurm.ends = {str(job): 4_000_000_000 + job for job in range(12)}
    slurm.add("n1", "MIXED", jobs=slurm.ends)
    with pytest.raises(Busy, match="it will be empty by 2096-10-02T07:06:51Z"):
        node("empty")


def test_a_node_that_somebody_resumes_during_the_wait_is_not_taken_for_empty(slurm):
    slurm.before_call = lambda argv: argv[0] == "squeue" and slurm.add("n1")
    with pytest.raises(Busy, match="back in service"):
        node("empty")


def test_the_cap_counts_only_the_drains_that_we_still_hold(slurm):
    slurm.add("admin", "IDLE+DRAIN", "bad DIMM")
    slurm.add("n2")
    slurm.add("n3")
    for name in ("n2", "n3", "admin"):
        node("drained", name=name, max_unavailable=2)
    with pytest.raises(Busy, match="we hold n2, n3"):
        node("drained", max_unavailable=2)
    assert slurm.state("n1") == ("IDLE", "")
    slurm.add("n2")
    assert node("drained", max_unavailable=2)["ours"]


def test_a_node_that_powers_up_for_a_job_is_not_drained(slurm):
    slurm.add("n1", "ALLOCATED+POWERING_UP", jobs=["7"])
    with pytest.raises(Busy, match="requeue"):
        node("drained")
    assert slurm.changes == []


@pytest.mark.parametrize(
    ("fault", "options", "message"),
    [
        (SHORT, {"gres": "gpu:1g.10gb:7"}, "refuses the registration"),
        (SHORT, {}, "stays drained"),
        (None, {"gres": "gpu:1g.10gb:6,gpu:a100:1"}, "registered with Gres=gpu:1g.10gb:7"),
        (None, {"gres": "gpu:1g.10gb:7", "started_after": 2**40}, "did not register within 60 seconds"),
    ],
)
def test_an_unconfirmed_node_stays_drained_and_ours(slurm, fault, options, message):
    node("drained")
    slurm.register("n1", fault=fault)
    with pytest.raises(DriverError, match=message):
        node("undrained", **options)
    assert "DRAIN" in slurm.state("n1")[0]
    assert node("drained")["ours"]


def test_check_mode_predicts_and_changes_nothing(slurm):
    predicted = node("empty", check=True)
    assert slurm.changes == []
    assert not drains.RECORD.path.exists()
    assert predicted == node("empty")
    assert node("undrained", check=True) == node("undrained")


@pytest.mark.parametrize("name", ["ALL", "n[1-2]", "n1,n2", "", "--all", "n1 State=DOWN"])
def test_only_one_node_can_be_named(slurm, name):
    with pytest.raises(Invalid, match="one name"):
        node("drained", name=name)


def test_record_version_1_is_still_released(slurm):
    slurm.add("n1", "IDLE+DRAIN", "old")
    hold = '{"ours": true, "reason": "old", "earlier_reason": null, "was_down": false}'
    slurm.put("var/lib/slicewise/slurm-drains.json", f'{{"version": 1, "nodes": {{"n1": {hold}}}}}')
    node("undrained")
    assert slurm.state("n1") == ("IDLE", "")


def test_a_node_that_an_administrator_sets_to_fail_under_our_reason_is_not_released(slurm):
    node("drained")
    slurm.add("n1", "IDLE+FAIL", OURS)
    slurm.changes.clear()
    node("undrained")
    assert (slurm.state("n1"), slurm.changes) == (("IDLE+FAIL", OURS), [])


@pytest.mark.parametrize("state", ["IDLE+DRAIN", "DOWN+DRAIN", "DOWN"])
def test_our_words_do_not_make_a_drain_ours(slurm, state):
    slurm.add("n1", state, PASS_REASON)
    with pytest.raises(Busy):
        node("drained", reason=PASS_REASON, only_idle=True)
    assert not node("drained", reason=PASS_REASON)["ours"]
    assert "health check" in node("undrained")["warnings"][0]
    assert slurm.state("n1") == (state, PASS_REASON)


@pytest.mark.parametrize("is_down", [False, True])
def test_a_release_leaves_no_reason_for_a_health_check_to_keep(slurm, is_down):
    slurm.keeps_reasons = True
    node("drained")
    if is_down:
        slurm.fall_silent("n1")
    assert node("undrained", check=True) == node("undrained")
    slurm.fail_health_check("n1")
    assert slurm.state("n1")[1] == "NHC: bad DIMM"


@pytest.mark.parametrize("reason", [OURS, "a [root@1]", "could not go back: it has Gres=gpu:1"])
def test_a_drain_that_was_lifted_and_made_again_under_our_reason_is_not_ours(slurm, reason):
    slurm.keeps_reasons = True
    node("drained", reason=reason)
    slurm.resume("n1")
    slurm.fail_health_check("n1")
    node("undrained")
    assert slurm.state("n1") == ("IDLE+DRAIN", reason)


def test_our_drain_stays_ours_when_we_set_its_reason_again(slurm):
    node("drained")
    slurm.register("n1", fault=SHORT)
    slurm.register("n1")
    assert node("drained")["ours"]
    assert node("drained", reason="another reason")["ours"]
    node("undrained")
    assert slurm.state("n1") == ("IDLE", "")


def test_record_version_2_is_released_while_slurm_has_its_time(slurm):
    set_at = slurm.add("n1", "IDLE+DRAIN", "old").reason_time
    hold = f'{{"ours": true, "reason": "old", "earlier_reason": null, "was_down": false, "reason_time": {set_at}}}'
    slurm.put("var/lib/slicewise/slurm-drains.json", f'{{"version": 2, "nodes": {{"n1": {hold}}}}}')
    node("undrained")
    assert slurm.state("n1") == ("IDLE", "")
