"""Which steps a host takes, by its plans, the policy and what fails."""

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import RebootRequired, failure
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout import reboot
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.change import HostChange
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.outcome import closed
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.progress import HostProgress
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.questions import QUESTIONS
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.steps import Action, Step
from ansible_collections.slicewise.gpu.plugins.plugin_utils._variables import Variables

CONVERGED = {"status": "converged", "summary": "no drift"}
DISRUPTIVE = {"status": "differs", "summary": "other devices", "disruptive": True}
STATE, SLURM = {**DISRUPTIVE, "writes": True}, {**DISRUPTIVE, "waits": True}
IN_USE = {**STATE, "status": "busy", "waitable": True, "in_the_way": [{"id": "pod"}]}
EVERYTHING = {"mig": STATE, "amd": STATE, "containers": CONVERGED, "dcgm": CONVERGED, "slurm": SLURM}
BROKE, BUSY = {"msg": "It broke."}, {"msg": "A job runs.", "reason": "busy"}
AS_FOUND = {"change_id": None, "way_back": {}, "changes": "", "differences": ""}
SYNCS = ["sync containers", "sync dcgm", "sync slurm"]
REBOOTS = {"mig_allow_reboot": True}


def take_steps(failures=(), second_plans=(), read_back=None, plans=EVERYTHING, asks=(), **variables):
    """Do as the rollout role does. Give the steps that were taken forward and back, and the closed progress.

    The steps in `asks` ask for a reboot.
    """
    failures, second_plans = dict(failures), dict(second_plans)
    host = {f"_gpu_plan_{name}": plan for name, plan in plans.items()}
    host.update(variables, _gpu_progress=HostProgress(list(plans), first_plans=plans).stored())

    def ask(question, *subject):
        return QUESTIONS[question](Variables(host), *subject)

    def take(step):
        if step.key in asks:
            try:
                host["_gpu_progress"] = reboot.requested(Variables(host), step, "It is pending.", True, []).stored()
            except RebootRequired as error:
                failures[step.key] = failure(error)
        if step.action is Action.REQUIRE_IDLE and HostChange(Variables(host)).obstacles.plans:
            failures[step.key] = BUSY
        if step.key in failures:
            host["_gpu_progress"] = HostProgress.read(host).with_failure(step, failures[step.key]).stored()
        elif step.action is Action.RECORD:
            host["_gpu_read_back"] = read_back or AS_FOUND
        elif step.action is Action.VERIFY:
            host[step.participant.plan_variable] = second_plans.get(step.participant.name, CONVERGED)
        elif step.action is Action.EVICT:
            host["_gpu_plan_mig"] = STATE

    def take_sections(*sections):
        for offer in (offer for section in sections for offer in ask("steps", section)):
            if ask("is_due", offer["key"])[0]:
                step, context = Step.of(offer["key"]), ask("context", offer["key"])[0]
                name = step.key.partition(" ")[2]
                yield name.replace("release", "hold") if context["stuck"] else name
                take(step)

    forward = list(take_sections("change", "reboot", "finish"))
    back = list(take_sections("revert", "reboot back", "finish back")) if ask("has_failed")[0] else []
    return forward, back, closed(HostChange(Variables(host)))


def test_a_clean_change():
    forward, back, progress = take_steps()
    plans = [f"verify {name}" for name in EVERYTHING]
    assert forward == ["drain slurm", "change mig", "change amd", *SYNCS, *plans, "release slurm", "record"]
    assert (back, progress.outcome) == ([], "changed")


@pytest.mark.parametrize(
    ("step", "reverts"),
    [
        ("change mig", ["mig"]),
        ("change amd", ["amd", "mig"]),
        ("sync containers", ["amd", "mig"]),
        ("sync dcgm", ["amd", "mig"]),
        ("sync slurm", ["slurm", "amd", "mig"]),
        ("verify containers", ["slurm", "amd", "mig"]),
    ],
)
def test_a_failure_reverts_in_reverse_order_then_syncs_and_releases(step, reverts):
    forward, back, progress = take_steps({f"forward {step}": BROKE})
    assert forward[-1] == step
    assert back == [*(f"revert {name}" for name in reverts), "recover", *SYNCS, "release slurm", "record"]
    assert (progress.outcome, progress.summary) == ("failed", "It broke. (The host is back as it was.)")


@pytest.mark.parametrize("plan", [DISRUPTIVE, {"status": "fine"}, None])
def test_a_second_plan_that_is_not_converged_goes_back_before_the_release(plan):
    forward, back, progress = take_steps(second_plans={"dcgm": plan})
    assert "release slurm" not in forward
    assert back == ["revert slurm", "revert amd", "revert mig", "recover", *SYNCS, "release slurm", "record"]
    assert progress.outcome == "failed"


def test_a_drain_that_times_out_defers_the_host_and_changes_nothing():
    forward, back, progress = take_steps({"forward drain slurm": BUSY})
    assert (forward, back, progress.outcome) == (["drain slurm"], ["release slurm"], "deferred")


def test_no_state_changes_while_another_is_still_busy_after_the_drain():
    forward, back, progress = take_steps(plans={**EVERYTHING, "amd": IN_USE})
    assert forward == ["drain slurm", "wait amd", "require_idle"]
    assert (back, progress.outcome) == (["sync slurm", "release slurm"], "deferred")


def test_a_node_whose_devices_cannot_go_back_stays_out_of_service():
    _forward, back, progress = take_steps(
        {"forward sync dcgm": BROKE, "back revert mig": {"msg": "The driver is gone."}}
    )
    assert back[-2] == "hold slurm"
    assert (
        progress.summary == "It broke. (Going back failed too, so the node stays out of service: The driver is gone.)"
    )


def test_a_follower_that_fails_again_does_not_keep_jobs_away():
    _forward, back, progress = take_steps({"forward sync dcgm": BROKE, "back sync dcgm": BROKE})
    assert (back[-2], progress.outcome) == ("release slurm", "failed")


def test_devices_stay_under_a_scheduler_that_cannot_let_go_of_them():
    _forward, back, _progress = take_steps({"forward sync slurm": BROKE, "back revert slurm": BROKE})
    assert not {"revert mig", "revert amd", "sync slurm"} & set(back)
    assert back[-2] == "hold slurm"


def test_a_release_that_fails_leaves_the_new_devices_since_jobs_may_have_them():
    _forward, back, progress = take_steps({"forward release slurm": BROKE})
    assert (back, progress.outcome) == (["record"], "failed")


def test_nothing_more_is_asked_of_a_hung_driver_and_its_node_stays_out_of_service():
    _forward, back, progress = take_steps({"forward change mig": {**BROKE, "hung": True}})
    assert (back, progress.summary) == (["hold slurm"], "It broke. (The node stays out of service.)")


def test_a_host_that_another_run_has_taken_is_left_to_it():
    _forward, back, progress = take_steps({"forward sync dcgm": {**BUSY, "overtaken": True}})
    assert (back, progress.outcome) == ([], "deferred")


@pytest.mark.parametrize(
    ("read_back", "words"),
    [
        ({**AS_FOUND, "differences": "lost the slices of GPU 1"}, "(Not as it was found: lost the slices of GPU 1)"),
        ({"unreachable": True}, "(The GPUs could not be read back.)"),
        ({**AS_FOUND, "change_id": "an earlier one"}, "(The GPUs could not be read back.)"),
    ],
)
@pytest.mark.parametrize("failure", [BROKE, {**BROKE, "undone": True}])
def test_a_host_is_said_to_be_back_only_by_what_was_read_back(read_back, words, failure):
    _forward, _back, progress = take_steps({"forward change mig": failure}, read_back=read_back)
    assert progress.summary == f"It broke. {words}"


def test_a_plan_with_a_misspelt_key_is_broken():
    plans = {"slurm": {"status": "differs", "summary": "other devices", "disruptve": True}}
    found = HostProgress(["slurm"], first_plans=plans).found
    assert (found.status, found.summary) == (
        "broken",
        "slurm gave a plan with the key 'disruptve', in place of 'disruptive'.",
    )


# The settings.

WITH_SETTINGS = {"mig": STATE, "settings": {**CONVERGED, "writes": True}, "amd": STATE}


def test_settings_are_set_again_after_new_slices_and_go_back_last():
    forward, back, _progress = take_steps({"forward change amd": BROKE}, plans=WITH_SETTINGS)
    assert forward == ["stage settings", "change mig", "change settings", "change amd"]
    assert back == ["revert amd", "revert mig", "revert settings", "recover", "record"]


def test_settings_go_back_after_a_failed_change_of_slices_that_may_have_reset_them():
    _forward, back, _progress = take_steps({"forward change mig": BROKE}, plans=WITH_SETTINGS)
    assert back == ["revert mig", "revert settings", "recover", "record"]


def test_a_power_limit_drains_nothing_and_syncs_nothing():
    settings = {"status": "differs", "summary": "a limit", "writes": True}
    plans = {"mig": CONVERGED, "settings": settings, "dcgm": CONVERGED, "slurm": CONVERGED}
    forward, _back, _progress = take_steps(plans=plans)
    assert forward == ["stage settings", "change settings", *(f"verify {name}" for name in plans), "record"]


def test_one_reboot_serves_the_state_that_asks_and_those_after_it():
    forward, back, _progress = take_steps(plans=WITH_SETTINGS, asks=["forward change mig"], **REBOOTS)
    assert forward[: forward.index("verify mig")] == [
        *("stage settings", "change mig", "quiesce", "prepare mig", "prepare settings", "reboot", "put_back"),
        *("resume mig", "resume settings", "resume amd", "restore_services"),
    ]
    assert back == []


def test_a_reboot_for_ecc_leaves_the_slices_to_be_put_back():
    forward, _back, _progress = take_steps(plans=WITH_SETTINGS, asks=["forward change settings"], **REBOOTS)
    assert {"prepare mig", "resume mig", "change amd"}.isdisjoint(forward)
    assert {"put_back", "resume settings", "resume amd"}.issubset(forward)


def test_a_reboot_that_has_not_helped_is_not_tried_again_either_way():
    asks = ["forward change settings", "forward resume settings", "back revert settings"]
    forward, back, progress = take_steps(plans=WITH_SETTINGS, asks=asks, **REBOOTS)
    assert [*forward, *back].count("reboot") == 1
    assert forward[-1] == "restore_services"
    assert progress.summary.startswith("It is pending. (Going back failed too")


def test_the_way_back_has_a_reboot_of_its_own():
    asks = ["forward change mig", "back revert mig"]
    _forward, back, _progress = take_steps({"forward verify amd": BROKE}, plans=WITH_SETTINGS, asks=asks, **REBOOTS)
    assert back == [
        *("revert amd", "revert mig", "quiesce", "prepare mig", "prepare settings", "reboot", "put_back"),
        *("resume mig", "resume settings", "restore_services", "recover", "record"),
    ]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({}, "Set `mig_allow_reboot: true`"),
        ({**REBOOTS, "_gpu_policy": "rebalance"}, "The playbook rebalance never reboots"),
    ],
)
def test_a_reboot_that_is_not_allowed_fails_the_change(variables, words):
    forward, back, progress = take_steps(plans={"mig": STATE}, asks=["forward change mig"], **variables)
    assert (forward, back) == (["change mig"], ["revert mig", "recover", "record"])
    assert words in progress.summary


# Kubernetes.

EVICTING = {"mig": IN_USE, "kubernetes": {**DISRUPTIVE, "evicts": True}}


def test_pods_are_evicted_by_a_fresh_plan_and_the_host_is_then_looked_at_again():
    forward, _back, progress = take_steps(plans=EVICTING)
    assert forward[:6] == [
        "drain kubernetes",
        "review mig",
        "evict kubernetes",
        "wait mig",
        "require_idle",
        "change mig",
    ]
    assert progress.outcome == "changed"


def test_a_pass_evicts_nothing_whatever_the_plan_asks_for():
    forward, back, progress = take_steps(plans=EVICTING, _gpu_policy="rebalance")
    assert forward == ["drain kubernetes", "wait mig", "require_idle"]
    assert (back, progress.outcome) == (["sync kubernetes", "release kubernetes"], "deferred")


@pytest.mark.parametrize(("policy", "waits"), [("apply", True), ("rebalance", False)])
def test_a_pass_does_not_wait_whatever_the_plan_asks_for(policy, waits):
    forward, _back, _progress = take_steps(plans={"mig": {**STATE, "waits": True}}, _gpu_policy=policy)
    assert ("wait mig" in forward) == waits


def test_a_node_is_emptied_before_a_reboot_and_a_pod_that_stays_defers_it():
    plans, asks = {"mig": STATE, "kubernetes": DISRUPTIVE}, ["forward change mig"]
    forward, _back, _progress = take_steps(plans=plans, asks=asks, **REBOOTS)
    assert forward[2:6] == ["vacate kubernetes", "quiesce", "prepare mig", "reboot"]

    forward, back, progress = take_steps({"forward vacate kubernetes": BUSY}, plans=plans, asks=asks, **REBOOTS)
    assert (forward[-1], back[0], back[-2]) == ("vacate kubernetes", "revert mig", "release kubernetes")
    assert progress.outcome == "deferred"


def test_a_held_node_that_cannot_be_changed_is_only_given_back():
    held = {"status": "busy", "summary": "It is another's.", "held": True}
    forward, back, progress = take_steps(plans={"mig": STATE, "kubernetes": held})
    assert (forward, back[-1], progress.outcome) == (["require_idle"], "release kubernetes", "deferred")


def test_a_node_that_refuses_the_devices_of_a_killed_run_gets_those_from_before_it():
    mig = {"status": "differs", "summary": "", "drift": ["interrupted"], "interrupted_layout": [{"mig": False}]}
    held = {"status": "differs", "summary": "", "held": True}
    _forward, back, _progress = take_steps({"forward sync kubernetes": BROKE}, plans={"mig": mig, "kubernetes": held})
    assert back == ["revert kubernetes", "revert mig", "recover", "sync kubernetes", "release kubernetes", "record"]


# The selftest.

SELFTEST = {"plans": {"selftest": STATE, "slurm": SLURM}, "_gpu_policy": "selftest"}


def test_a_selftest_runs_once_inside_a_drain():
    forward, back, progress = take_steps(**SELFTEST)
    assert forward == ["drain slurm", "change selftest", "sync slurm", "verify slurm", "release slurm", "record"]
    assert (back, progress.outcome) == ([], "changed")


def test_a_gpu_whose_selftest_failed_is_put_back_before_its_node_is_released():
    _forward, back, _progress = take_steps({"forward change selftest": BROKE}, **SELFTEST)
    assert back == ["recover", "sync slurm", "release slurm", "record"]

    _forward, back, _progress = take_steps({"forward change selftest": BROKE, "back recover": BROKE}, **SELFTEST)
    assert back[-2] == "hold slurm"


# A maintenance.

MAINTAIN = {"plans": {"maintenance": STATE, "slurm": SLURM}, "asks": ["forward change maintenance"]}
MAINTAIN.update(_gpu_policy="maintain", gpu_maintenance_reboot=True)


@pytest.mark.parametrize("step", ["prepare maintenance", "reboot", "resume maintenance", "sync slurm"])
@pytest.mark.parametrize("failed", [BROKE, BUSY])
def test_a_host_stays_closed_once_its_maintenance_has_begun_and_failed(step, failed):
    _forward, back, progress = take_steps({f"forward {step}": failed}, **MAINTAIN)
    assert (back, progress.outcome) == (["hold slurm", "record"], "failed")
    assert progress.summary.endswith("(The node stays out of service.)")


def test_a_job_that_comes_before_the_tasks_defers_the_maintenance():
    forward, back, progress = take_steps({"forward quiesce": BUSY}, **MAINTAIN)
    assert "prepare maintenance" not in forward
    assert ("release slurm" in back, progress.outcome) == (True, "deferred")


def test_a_rerun_that_meets_a_job_does_not_open_a_host_whose_maintenance_has_begun():
    plans = {"maintenance": {**IN_USE, "is_begun": True}, "slurm": SLURM}
    _forward, back, progress = take_steps(**{**MAINTAIN, "plans": plans})
    assert (back[0], progress.outcome) == ("hold slurm", "failed")
