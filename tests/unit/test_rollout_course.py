"""Which steps a host takes when one of them fails, with every participant on."""

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.course import Course
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.steps import Action, Phase
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.turn import Turn

CONVERGED = {"status": "converged", "summary": "no drift"}
DISRUPTIVE = {"status": "differs", "summary": "other devices", "disruptive": True}
FIRST_PLANS = {"mig": DISRUPTIVE, "amd": DISRUPTIVE, "containers": CONVERGED, "dcgm": CONVERGED, "slurm": DISRUPTIVE}
BROKE, BUSY = {"msg": "It broke."}, {"msg": "A job runs.", "reason": "busy"}
AS_FOUND = {"turn_id": None, "way_back": {}, "changes": "", "differences": ""}
SYNCS = ["sync containers", "sync dcgm", "sync slurm"]


def take_turn(failures=(), second_plans=(), read_back=None, **other_first_plans):
    """Do as the rollout role does. Give the steps that were taken forward and back, and the closed turn."""
    failures, second_plans = dict(failures), dict(second_plans)
    first_plans = {**FIRST_PLANS, **other_first_plans}
    host = {f"_gpu_plan_{name}": plan for name, plan in first_plans.items()}
    host["_gpu_turn"] = Turn(list(first_plans), first_plans=first_plans).stored()
    taken = {Phase.FORWARD: [], Phase.BACK: []}
    for phase, names in taken.items():
        for step in Course(host).route(phase):
            if not Course(host).is_due(step):
                continue
            names.append(step.name.partition(" ")[2])
            if step.action is Action.RELEASE and Course(host).brief(step)["stuck"]:
                names[-1] = "hold slurm"
            if step.name in failures:
                host["_gpu_turn"] = Turn.read(host).with_failure(step, failures[step.name]).stored()
            elif step.action is Action.SETTLE:
                host["_gpu_read_back"] = read_back or AS_FOUND
            elif step.action is Action.PLAN:
                host[step.participant.plan_variable] = second_plans.get(step.participant.name, CONVERGED)
    return taken[Phase.FORWARD], taken[Phase.BACK], Course(host).closed()


def test_a_clean_change():
    forward, back, turn = take_turn()
    plans = [f"plan {name}" for name in FIRST_PLANS]
    assert forward == ["drain slurm", "change mig", "change amd", *SYNCS, *plans, "release slurm", "settle"]
    assert (back, turn.outcome) == ([], "changed")


@pytest.mark.parametrize(
    ("step", "reverts"),
    [
        ("change mig", ["mig"]),
        ("change amd", ["amd", "mig"]),
        ("sync containers", ["amd", "mig"]),
        ("sync dcgm", ["amd", "mig"]),
        ("sync slurm", ["slurm", "amd", "mig"]),
        ("plan containers", ["slurm", "amd", "mig"]),
    ],
)
def test_a_failure_reverts_in_reverse_order_then_syncs_and_releases(step, reverts):
    forward, back, turn = take_turn({f"forward {step}": BROKE})
    assert forward[-1] == step
    assert back == [*(f"revert {name}" for name in reverts), *SYNCS, "release slurm", "settle"]
    assert (turn.outcome, turn.summary) == ("failed", "It broke. (The host is back as it was.)")


@pytest.mark.parametrize("plan", [DISRUPTIVE, {"status": "fine"}, None])
def test_a_second_plan_that_is_not_converged_goes_back_before_the_release(plan):
    forward, back, turn = take_turn(second_plans={"dcgm": plan})
    assert "release slurm" not in forward
    assert back == ["revert slurm", "revert amd", "revert mig", *SYNCS, "release slurm", "settle"]
    assert turn.outcome == "failed"


def test_a_drain_that_times_out_defers_the_host_and_changes_nothing():
    forward, back, turn = take_turn({"forward drain slurm": BUSY})
    assert (forward, back, turn.outcome) == (["drain slurm"], ["release slurm"], "deferred")


def test_no_state_changes_while_another_is_still_busy_after_the_drain():
    forward, back, turn = take_turn({"forward admit": BUSY}, amd={**DISRUPTIVE, "status": "busy", "waitable": True})
    assert forward == ["drain slurm", "replan amd", "admit"]
    assert (back, turn.outcome) == (["sync slurm", "release slurm"], "deferred")


def test_a_node_whose_devices_cannot_go_back_stays_out_of_service():
    _forward, back, turn = take_turn({"forward sync dcgm": BROKE, "back revert mig": {"msg": "The driver is gone."}})
    assert back[-2] == "hold slurm"
    assert turn.summary == "It broke. (Going back failed too, so the node stays out of service: The driver is gone.)"


def test_a_follower_that_fails_again_does_not_keep_jobs_away():
    _forward, back, turn = take_turn({"forward sync dcgm": BROKE, "back sync dcgm": BROKE})
    assert (back[-2], turn.outcome) == ("release slurm", "failed")


def test_devices_stay_under_a_scheduler_that_cannot_let_go_of_them():
    _forward, back, _turn = take_turn({"forward sync slurm": BROKE, "back revert slurm": BROKE})
    assert not {"revert mig", "revert amd", "sync slurm"} & set(back)
    assert back[-2] == "hold slurm"


def test_a_release_that_fails_leaves_the_new_devices_since_jobs_may_have_them():
    _forward, back, turn = take_turn({"forward release slurm": BROKE})
    assert (back, turn.outcome) == (["settle"], "failed")


def test_nothing_more_is_asked_of_a_hung_driver_and_its_node_stays_out_of_service():
    _forward, back, turn = take_turn({"forward change mig": {**BROKE, "hung": True}})
    assert (back, turn.summary) == (["hold slurm"], "It broke. (The node stays out of service.)")


def test_a_host_that_another_run_has_taken_is_left_to_it():
    _forward, back, turn = take_turn({"forward sync dcgm": {**BUSY, "overtaken": True}})
    assert (back, turn.outcome) == ([], "deferred")


@pytest.mark.parametrize(
    ("read_back", "words"),
    [
        ({**AS_FOUND, "differences": "lost the slices of GPU 1"}, "(Not as it was found: lost the slices of GPU 1)"),
        ({"unreachable": True}, "(The GPUs could not be read back.)"),
        ({**AS_FOUND, "turn_id": "an earlier one"}, "(The GPUs could not be read back.)"),
    ],
)
@pytest.mark.parametrize("failure", [BROKE, {**BROKE, "undone": True}])
def test_a_host_is_said_to_be_back_only_by_what_was_read_back(read_back, words, failure):
    _forward, _back, turn = take_turn({"forward change mig": failure}, read_back=read_back)
    assert turn.summary == f"It broke. {words}"
