"""A busy node is reserved in place of a drain."""

import time

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Busy, Invalid
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import controller, drains
from slurmsim import Killed, Slurm

HOUR, DAY = 3600, 86400
OURS = "slicewise-apply-n1"


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    cluster = Slurm(tmp_path, monkeypatch)
    cluster.now = int(time.time())
    add_busy(cluster, "n1", HOUR, 7 * DAY)
    return cluster


def add_busy(slurm, name, *limits):
    ends = {f"{name[1:]}{number}": slurm.now + seconds for number, seconds in enumerate(limits)}
    slurm.ends.update(ends)
    return slurm.add(name, "MIXED", jobs=ends)


def node(state, name="n1", check=False, **options):
    unset = dict.fromkeys(("max_unavailable", "gres", "started_after", "config_dir", "bin_dir", "only_idle"))
    given = {"name": name, "state": state, "reason": "ours", "timeout": 60, "reserve_as": "apply"}
    return drains.set_state({**unset, **given, **options}, check)


def deferred(name="n1", **options):
    with pytest.raises(Busy) as refusal:
        node("drained", name, **options)
    return refusal.value


def periods(slurm):
    return {name: (one.start - slurm.now, one.end - slurm.now) for name, one in slurm.reservations.items()}


def test_a_busy_node_stays_in_service_and_a_later_run_finds_it_empty(slurm):
    first, second = deferred(), deferred()
    assert time.strftime("reserved from %Y-%m-%dT%H:%M:%SZ", time.gmtime(slurm.now + 7 * DAY)) in str(first)
    assert (first.details["changed"], second.details["changed"], len(slurm.changes)) == (True, False, 1)
    assert (periods(slurm), slurm.state("n1")) == ({OURS: (7 * DAY, 8 * DAY + HOUR)}, ("MIXED", ""))

    slurm.let_pass(8 * DAY)
    assert node("drained")["empty"]
    assert (list(slurm.reservations), slurm.state("n1")) == ([OURS], ("IDLE+DRAIN", "ours"))
    node("undrained")
    assert (slurm.reservations, slurm.state("n1")) == ({}, ("IDLE", ""))


def test_a_node_that_nobody_comes_back_for_returns_by_itself(slurm):
    deferred()
    slurm.let_pass(8 * DAY + HOUR + 60)
    assert (slurm.reservations, slurm.state("n1"), drains.holds()) == ({}, ("IDLE", ""), {})


def test_the_reservation_moves_up_in_one_step_when_a_job_ends_early(slurm):
    deferred()
    slurm.nodes["n1"].jobs.remove("11")
    deferred()
    assert periods(slurm) == {OURS: (HOUR, DAY + 2 * HOUR)}
    assert [change.split()[0] for change in slurm.changes] == ["create", "update"]


@pytest.mark.parametrize("days_later", [1, 7.5])
def test_the_reservation_follows_an_extended_limit_even_after_it_has_begun(slurm, days_later):
    deferred()
    slurm.ends["11"] += 3 * DAY
    slurm.let_pass(int(days_later * DAY))
    deferred()
    assert slurm.reservations[OURS].start == slurm.ends["11"]


def test_a_job_that_is_slow_to_leave_keeps_the_reservation_that_has_begun(slurm):
    deferred()
    slurm.let_pass(7 * DAY + HOUR)
    slurm.add("n1", "IDLE+COMPLETING")
    assert not deferred().details["changed"]
    assert len(slurm.changes) == 1


def test_a_suspended_job_counts_with_the_time_that_it_has_left(slurm):
    slurm.suspended["10"] = 9 * 1440
    deferred()
    assert periods(slurm)[OURS][0] == pytest.approx(9 * DAY, abs=600)


@pytest.mark.parametrize("was_reserved", [False, True])
def test_a_job_without_a_limit_leaves_the_node_in_service_and_unreserved(slurm, was_reserved):
    if was_reserved:
        deferred()
    del slurm.ends["10"]
    assert "without a time limit run on it: 10 (user ml)." in str(deferred())
    assert (slurm.reservations, slurm.state("n1")) == ({}, ("MIXED", ""))


@pytest.mark.parametrize(("is_idle", "verb"), [(False, "create"), (True, "update")])
def test_a_long_job_that_slips_in_gets_its_time(slurm, is_idle, verb):
    found = slurm.add("n1") if is_idle else slurm.nodes["n1"]

    def start_job(argv):
        if verb in argv and "99" not in found.jobs:
            found.base, slurm.ends["99"] = "MIXED", slurm.now + 9 * DAY
            found.jobs.append("99")

    slurm.before_call = start_job
    deferred()
    assert (periods(slurm)[OURS][0], slurm.state("n1")) == (9 * DAY, ("MIXED", ""))


@pytest.mark.parametrize(
    ("theirs", "hours"),
    [
        ([("n[1-4]", -500, -2, "")], (0, 25)),
        ([("n[2-4]", -2, 9, ""), ("(null)", -2, 9, "ANY_NODES")], (0, 25)),
        ([("n[1-4]", -2, 9, "MAINT,SPEC_NODES"), ("n1", -2, 9000, "OVERLAP")], (0, 25)),
        ([("n[1-4]", 5, 9, "")], (0, 5)),
        ([("n[1-4]", -2, 9, "")], (9, 34)),
        ([("n1", 0.5, 9, ""), ("n1", 9, 10, ""), ("n1", 12, 90, "")], (10, 12)),
        ([("n1", -146, -138, "DAILY")], (6, 22)),
        ([("n1", -160, -150, "WEEKLY")], (0, 8)),
    ],
)
def test_the_sites_reservations_keep_the_node_for_all_of_their_time(slurm, theirs, hours):
    empty = slurm.now + 7 * DAY
    for number, (nodes, start, end, flags) in enumerate(theirs):
        slurm.reserve(f"course{number}", nodes, empty + int(start * HOUR), empty + end * HOUR, flags)
    before = periods(slurm)
    deferred()
    assert periods(slurm) == {**before, OURS: tuple(7 * DAY + hour * HOUR for hour in hours)}
    node("undrained")
    assert periods(slurm) == before


@pytest.mark.parametrize(("length", "flags"), [(365 * DAY, ""), (HOUR // 2, "HOURLY")])
def test_a_node_that_the_site_has_reserved_for_good_is_only_deferred(slurm, length, flags):
    slurm.reserve("slicewise-apply-n1-team", "n1", slurm.now, slurm.now + length, flags)
    assert "no free hour in the 30 days after its jobs: slicewise-apply-n1-team." in str(deferred())
    node("undrained")
    assert slurm.changes == []


def test_a_refusal_by_slurm_only_defers_the_node(slurm):
    slurm.before_call = lambda argv: "create" in argv and slurm.reserve("new", "n1", slurm.now, slurm.now + 99 * DAY)
    assert "overlaps with another reservation" in str(deferred())


def test_runs_of_two_kinds_share_a_reservation_and_only_its_maker_removes_it(slurm):
    deferred(reserve_as="maintain")
    deferred()
    for label in ("apply", None):
        assert not node("undrained", reserve_as=label)["changed"]
    assert list(slurm.reservations) == ["slicewise-maintain-n1"]
    assert node("undrained", reserve_as="maintain")["changed"]
    assert slurm.reservations == {}


def test_the_cap_counts_reservations_and_drains_together(slurm):
    add_busy(slurm, "n2", DAY)
    slurm.add("n3")
    deferred(max_unavailable=2)
    node("drained", "n3", max_unavailable=2)
    assert "gpu_max_unavailable is 2, and we hold n1, n3" in str(deferred("n2", max_unavailable=2))
    assert "is reserved from" in str(deferred(max_unavailable=2))
    assert list(slurm.reservations) == [OURS]


def test_an_idle_node_waits_only_for_reservations_that_have_begun(slurm):
    slurm.add("n2")
    deferred(max_unavailable=1)
    node("drained", "n2", max_unavailable=1)
    node("undrained", "n2")
    slurm.let_pass(7 * DAY + HOUR)
    assert "we hold n1" in str(deferred("n2", max_unavailable=1))
    assert node("drained", max_unavailable=1)["ours"]


def test_check_mode_gives_the_same_answers_and_changes_nothing(slurm):
    predicted = deferred(check=True)
    assert slurm.changes == []
    assert str(predicted) == str(deferred())
    assert node("undrained", check=True)["changed"]
    assert list(slurm.reservations) == [OURS]


@pytest.mark.parametrize("calls", range(0, 24, 2))
def test_the_run_after_a_killed_one_leaves_nothing_behind(slurm, calls):
    deferred()
    slurm.let_pass(7 * DAY + HOUR)
    left = iter(range(calls))

    def kill(_argv):
        if next(left, None) is None:
            raise Killed

    slurm.before_call = kill
    with pytest.raises(Killed):
        for state in ("drained", "undrained") * 2:
            node(state)
    slurm.before_call = lambda argv: None
    node("undrained")
    assert (slurm.reservations, slurm.state("n1")) == ({}, ("IDLE", ""))


@pytest.mark.parametrize("label", ["", "a-b", "two words", "größer"])
def test_a_label_is_one_word(slurm, label):
    with pytest.raises(Invalid, match="one word"):
        node("drained", reserve_as=label)


def test_a_plan_knows_the_reservations_of_its_own_kind_as_drift(site):
    site.apply()
    site.slurm.reserve(OURS, "n1", 4_000_000_000, 4_000_090_000)

    withdrawn = site.plan(rollout={"reservation": "apply"})
    assert (withdrawn["status"], withdrawn["held"], withdrawn["awaits_release"]) == ("differs", True, True)
    assert not (withdrawn["disruptive"] or withdrawn["confirms"])
    for label in ("maintain", None):
        other = site.plan(rollout={"reservation": label})
        assert (other["status"], other["held"]) == ("converged", False)
        assert other["notes"] == [f"is reserved from 2096-10-02T07:06:40Z to 2096-10-03T08:06:40Z ({OURS})"]


def test_check_mode_and_plan_give_the_date_and_keep_to_the_cap(site):
    for name in ("n1", "n2", "n3"):
        site.apply(name)
    site.slurm.ends["7"], site.slurm.changes = 4_000_000_000, []
    site.slurm.nodes["n1"].jobs = site.slurm.nodes["n2"].jobs = ["7"]

    def plans(check_mode, **more):
        rollout = {"reservation": "apply", "gpu_slurm_reserve": " Yes", "gpu_max_unavailable": 1, **more}
        reports = [site.report(name, changing=True, rollout=rollout) for name in ("n1", "n2", "n3")]
        return controller.converge(reports, "planned", check_mode)["hosts"]

    checked = plans(True)
    assert [plan["status"] for plan in checked.values()] == ["busy", "busy", "differs"]
    assert "would be reserved from 2096-10-02T07:06:40Z" in checked["n1"]["summary"]
    assert "we hold n1" in checked["n2"]["summary"]
    assert plans(False, may_change=False)["n1"]["notes"] == [f"would be deferred: {checked['n1']['summary']}"]
    for off in ({"gpu_slurm_reserve": ""}, {"reservation": None}):
        assert plans(True, **off)["n1"]["status"] == "differs"
    assert site.slurm.changes == []
