"""What is advised for a history, and the layouts and words that say so."""

import json
import random
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.module_utils._core.gpus.exclusion import Exclusion
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.goals import layout_goals
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.layout import parse_layout
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.planner import plan_gpu
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.steps import DESTROY_INSTANCE
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.facts import from_facts, gpu_entry
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.advice import advise
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.comparison import Gain
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.document import advice_dict
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.fleet import Host
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.layouts import GROUP, layouts_text
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.page import page_text
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.replay import Replay
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.usage import usage
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.wording import answer_lines
from fleet_facts import gpu, named, random_contents, sliced
from gpusim import MIG_MODELS
from seeded_jobs import A100, DAY, LARGE, SMALL, campus, history, hosts, job, steady

SEVEN = sliced(A100, *(f"1g.10gb@{start}" for start in range(7)))
CROWD = steady(200, 6, [SMALL, SMALL, SMALL, LARGE])  # Too much for four whole GPUs.


def advised(jobs, nodes):
    """The advice as data, once everything that shows it has been made."""
    past = history(jobs)
    advice = advise(past, nodes)
    page_text(advice, usage(past.jobs), past)
    data = json.loads(json.dumps(advice_dict(advice), allow_nan=False))
    written = yaml.safe_load(layouts_text(advice))["gpu_advice"]["hosts"]
    assert written == {host: {"mig_layout_override": layout} for host, layout in data["layouts"].items()}
    return {**data, "text": "\n".join(answer_lines(advice)), "chosen": data["options"][data["choice"]]}


def devices(advice):
    (counts,) = advice["chosen"]["devices"].values()
    return counts


def plans(advice, nodes):
    """What apply would do with the layouts, by host and GPU."""
    found = {}
    for name, layout in advice["layouts"].items():
        gpus = [from_facts(entry) for entry in nodes[name].gpus]
        goals = layout_goals(parse_layout(layout), gpus, Exclusion())
        found.update({(name, one.index): plan_gpu(one, goals[one.index]) for one in gpus if one.index in goals})
    return {place: plan for place, plan in found.items() if plan.steps}


def test_a_crowded_fleet_is_split_and_users_are_told_what_to_type():
    advice = advised(CROWD, hosts(1, 4, scheduler="slurm", renames={"2g.20gb": "small"}))
    assert advice["choice"] == "mix" and set(devices(advice)) == {"2g.20gb", "whole"}
    assert "--gres=gpu:small:1 for jobs that use up to 17.7 GiB" in advice["text"]
    assert "--gres=gpu:a100:1 for every other job" in advice["text"]
    gain = advice["chosen"]["gain"]
    assert 0 < gain["low"] < gain["mean"] < gain["high"]
    assert advice["chosen"]["with_half_of_the_users"]["gain"] < gain["mean"]
    assert [one["fits"] for one in advice["oversized_jobs"]] == ["1g.10gb"] * 150


def test_after_apply_the_same_history_changes_no_gpu():
    nodes = hosts(1, 4)
    first = advised(CROWD, nodes)
    after = {index: gpu_entry(plan.after) for (__, index), plan in plans(first, nodes).items()}
    again = advised(CROWD, {"node000": Host([after.get(one["index"], one) for one in nodes["node000"].gpus])})
    assert after and again["layouts"] == {} and devices(again) == devices(first)
    assert again["text"].startswith("Keep the layout")


@pytest.mark.parametrize("model", ["a30", "a100-40gb", "h200", "rtx-pro-6000"])
def test_each_model_gets_its_own_profiles(model):
    nodes = hosts(1, 2, model=model)
    advice = advised(steady(60, 5, [(2000, 3)]), nodes)
    made = [part.profile.name for plan in plans(advice, nodes).values() for part in plan.after.instances]
    assert made and {name: made.count(name) for name in made}.items() <= devices(advice).items()


@pytest.mark.parametrize(
    ("jobs", "reason"),
    [
        (steady(200, 2, [SMALL]), "no_gain"),
        (steady(200, 6, [LARGE]), "no_gain"),
        (steady(200, 6, [(None, None)]), "use_unknown"),
        (steady(39, 20, [SMALL]), "few_jobs"),
        (steady(100, 8, [SMALL]) + steady(100, 3.5, [LARGE], start=9 * DAY), "no_gain"),
        (steady(100, 3.5, [LARGE]) + steady(100, 8, [SMALL], start=9 * DAY), "no_gain"),
        (steady(100, 20, [SMALL]) + steady(100, 1, [SMALL], start=9 * DAY), "in_doubt"),
    ],
    ids=["idle", "large", "unknown", "few", "small then large", "large then small", "one rush"],
)
def test_the_fleet_is_left_as_it_is(jobs, reason):
    advice = advised(jobs, hosts(1, 4))
    assert (advice["choice"], advice["reason"], advice["layouts"]) == ("today", reason, {})
    assert advice["text"].startswith("Leave the fleet as it is")


def test_the_figure_is_not_that_of_hindsight():
    jobs = steady(100, 8, [SMALL]) + steady(100, 8, [(30_000, 6)], start=9 * DAY)
    mix = advised(jobs, hosts(1, 4))["options"]["mix"]
    assert mix["held_out"]["mean_time"] > 2 * mix["whole_history"]["mean_time"]


def test_cutting_the_history_hides_no_backlog():
    today = advised(CROWD, hosts(1, 4))["options"]["today"]
    assert today["held_out"] == today["whole_history"]


@pytest.mark.parametrize(
    ("after", "is_sure"),
    [([80] * 12, True), ([93] * 12, False), ([99] * 6 + [50] * 6, False), ([0, 0, 125, 125, 125, 125] * 2, False)],
    ids=["steady", "small", "one half", "a few periods"],
)
def test_a_gain_is_sure_only_if_it_is_large_and_steady(after, is_sure):
    before = [Replay([], [100] * 6)] * 2
    assert Gain.of(before, [Replay([], after[:6]), Replay([], after[6:])]).is_sure is is_sure


def test_slices_that_only_get_in_the_way_are_undone():
    nodes = {"node": Host([gpu(A100, 0), gpu(A100, 1, SEVEN), gpu("a30", 2, sliced("a30", "2g.12gb@0"))])}
    advice = advised(steady(100, 1.5, [LARGE]), nodes)
    assert advice["choice"] == "whole"
    assert {place: plan.after.enabled for place, plan in plans(advice, nodes).items()} == {("node", 1): False}


def test_a_layout_that_cannot_run_the_history_does_not_stay():
    advice = advised(steady(100, 1, [LARGE]), hosts(1, 2, SEVEN))
    assert (advice["reason"], devices(advice)) == ("stranded", {"whole": 2})


def test_jobs_of_which_nothing_is_known_are_no_reason_to_undo_slices():
    advice = advised(steady(100, 1, [(None, None)]), hosts(1, 2, SEVEN))
    assert advice["layouts"] == {} and advice["jobs"]["left_out"] == 100


def test_the_largest_job_keeps_a_node_of_whole_gpus():
    nodes = {**hosts(3, 2), **hosts(1, 4)}
    advice = advised([*steady(300, 40, [SMALL]), job(0, 60, LARGE, gpus=4)], nodes)
    assert set(advice["layouts"]) == {"node001", "node002"}
    assert advice["chosen"]["held_out"]["stranded"] == advice["jobs"]["left_out"] == 0


def test_slices_that_would_have_no_cores_are_not_advised():
    jobs = steady(200, 8, [SMALL], cpus=8)
    assert advised(jobs, hosts(1, 4, cpus=32))["choice"] == "today"
    assert advised(jobs, hosts(1, 4, cpus=128))["choice"] == "mix"


def test_slices_are_spread_over_the_nodes_that_have_the_cores():
    advice = advised(steady(300, 9, [SMALL, SMALL, SMALL, (70_000, 5)], cpus=4), hosts(2, 3, cpus=28))
    assert advice["choice"] == "mix" and len(advice["layouts"]) == 2


def test_on_slurm_a_node_gets_one_type_where_they_would_hold_each_other_up():
    jobs = [one for one in campus(300, 8, days=3, load=1).jobs if one.gpus == 1]
    layouts = advised(jobs, hosts(2, 4, scheduler="slurm"))["layouts"]
    assert layouts and all("instances" in entry for layout in layouts.values() for entry in layout)


def test_named_protected_and_excluded_gpus_are_left_alone():
    protected = gpu(A100, 2)
    protected["devices"][0].update(busy=True, holders=[{"kind": "protect"}])
    kept = [named(gpu(A100, 0, sliced(A100, "3g.40gb@4")), {4: "chat"}), {**gpu(A100, 1), "excluded": True}, protected]
    advice = advised(steady(100, 30, [SMALL]), {"node": Host([*kept, gpu(A100, 3), gpu("l40s", 4)])})
    assert [entry["gpus"] for entry in advice["layouts"]["node"]] == [[gpu(A100, 3)["pci_address"]]]
    assert advice["text"].startswith("Split 1 of the 4 GPUs")


def test_the_slices_that_are_there_stay():
    partly = sliced(A100, "1g.10gb@0", "1g.10gb@1", "1g.10gb@6", "2g.20gb@2")
    nodes = {"a": Host([gpu(A100, 0), gpu(A100, 1)]), "b": Host([gpu(A100, 0), gpu(A100, 1, partly)])}
    ((place, plan),) = plans(advised(steady(200, 7.5, [SMALL, SMALL, LARGE]), nodes), nodes).items()
    assert place == ("b", 1)
    assert [step.instance.profile.name for step in plan.steps if step.action == DESTROY_INSTANCE] == ["2g.20gb"]


def test_an_idle_gpu_is_split_before_a_busy_one():
    nodes = {"node": Host([gpu(A100, index, busy=index != 2) for index in range(4)])}
    assert list(plans(advised(steady(200, 7.5, [SMALL, SMALL, LARGE]), nodes), nodes)) == [("node", 2)]


def swinging():
    """Days of small jobs and nights of large ones, each of which needs all of four GPUs."""
    halves = [(12, 1800, 100, SMALL), (3.6, 3600, 36, (60_000, 90))] * 4
    return [
        one
        for at, (load, seconds, count, use) in enumerate(halves)
        for one in steady(count, load, [use], seconds, start=at * DAY // 2)
    ]


def test_demand_that_swings_is_followed_where_the_scheduler_allows_it():
    nodes = hosts(1, 4, scheduler="kubernetes")
    advice = advised(swinging(), nodes)
    assert advice["choice"] == "on_demand" and "nvidia.com/mig-1g.10gb: 1" in advice["text"]
    assert [entry["on_demand"] for entry in advice["layouts"]["node000"]] == [["1g.10gb", "7g.80gb"]] * 4
    applied = hosts(1, 4, sliced(A100, "7g.80gb@0"), scheduler="kubernetes")["node000"]
    following = {entry["pci_address"]: ["1g.10gb", "7g.80gb"] for entry in applied.gpus}
    assert advised(swinging(), {"node000": replace(applied, on_demand=following)})["layouts"] == {}


@pytest.mark.parametrize(("scheduler", "gpus", "is_tried"), [("slurm", 2, True), ("slurm", 4, False), ("", 1, False)])
def test_on_demand_is_tried_only_where_it_can_work(scheduler, gpus, is_tried):
    assert ("on_demand" in advised(CROWD, hosts(4 // gpus, gpus, scheduler=scheduler))["options"]) is is_tried


def test_gpus_that_list_no_profiles_borrow_them_or_stay_whole():
    nodes = hosts(1, 4)
    for entry in nodes["node000"].gpus[1:]:
        entry["mig"]["profiles"] = None
    assert advised(CROWD, nodes)["choice"] == "mix"
    nodes["node000"].gpus[0]["mig"]["profiles"] = None
    advice = advised(CROWD, nodes)
    assert advice["reason"] == "nothing_to_change" and "turn it on for one of each model" in advice["text"]


@pytest.mark.parametrize("nodes", [{}, {"node": Host([])}, hosts(1, 1, model="l40s"), hosts(1, 1, [])])
def test_a_fleet_with_nothing_to_run_the_jobs_on_is_left_as_it_is(nodes):
    assert advised(steady(50, 1, [SMALL], gpus=2), nodes)["layouts"] == {}


def test_only_a_change_of_slices_needs_the_solver(monkeypatch):
    monkeypatch.setitem(sys.modules, "highspy", None)
    assert advised(steady(200, 2, [SMALL]), hosts(1, 4))["choice"] == "today"
    with pytest.raises(Invalid, match="pip install highspy"):
        advise(history(CROWD), hosts(1, 4))


@pytest.mark.parametrize("seed", range(3))
def test_any_fleet_gets_layouts_that_apply_takes(seed):
    """Mixed models with odd and divided slices, some busy, beside an AMD GPU in partitions."""
    rng = random.Random(seed)
    partition = {"profile": "cpx", "name": None, "memory_mib": 24_000, "busy": False, "holders": []}
    amd = {**gpu("l40s", 0), "vendor": "amd", "name": "AMD Instinct MI300X", "mig": None, "devices": [partition] * 8}
    nodes = {"amd": Host([amd])}
    for number, model in enumerate(rng.choices(MIG_MODELS, k=3)):
        contents = [rng.choice([None, random_contents(rng, model, odd=0.3)]) for __ in range(2)]
        gpus = [gpu(model, index, own, serial=number) for index, own in enumerate(contents)]
        nodes[f"node{number}"] = Host(gpus, rng.choice(["slurm", "kubernetes", ""]), cpus=rng.choice([None, 32]))
    profiles = [device["profile"] or "" for host in nodes.values() for one in host.gpus for device in one["devices"]]
    jobs = [
        one._replace(profile=rng.choice(["", "", "", *profiles[::5]])) for one in campus(150, 7, days=1, seed=seed).jobs
    ]
    advice = advised(jobs, nodes)
    assert advice["chosen"]["whole_history"]["stranded"] == 0 and "amd" not in advice["layouts"]
    idle = {
        name: Host([gpu_entry(from_facts(one).keeping(lambda __: False)) for one in nodes[name].gpus])
        for name in advice["layouts"]
    }
    assert {host for host, __ in plans(advice, idle)} <= set(advice["layouts"])


@pytest.mark.parametrize("nodes", [hosts(1, 4), hosts(1, 2, SEVEN)], ids=["a gain", "stranded"])
def test_a_history_that_is_in_doubt_changes_nothing_and_promises_nothing(nodes):
    past = replace(history(CROWD), doubts=["A host is missing."])
    advice = advise(past, nodes)
    assert (advice.chosen, advice.reason.value, advice.layouts) == ("today", "in_doubt", {})
    assert answer_lines(advice)[:2] == ["Leave the fleet as it is: any gain is in doubt.", "A host is missing."]
    assert " sooner" not in page_text(advice, usage(past.jobs), past)


def test_a_history_of_a_larger_fleet_gets_advice_and_is_called_that():
    advice = advised(CROWD, hosts(1, 4))
    assert advice["choice"] == "mix" and "devices at once, and these hosts have 4." in advice["text"]
    assert "at once" not in advised(CROWD, hosts(1, 8))["text"]


def test_no_figure_for_half_of_the_users_is_given_if_the_others_could_not_run():
    advice = advised(steady(200, 12, [SMALL]), hosts(1, 2, scheduler="slurm"))
    (request,) = advice["chosen"]["requests"]
    told = f"200 jobs ask for --gres=gpu:a100:1, which will no longer exist; they must ask for {request['request']}."
    assert told in advice["text"] and "half of the users" not in advice["text"]
    assert advice["chosen"]["with_half_of_the_users"] is None


def test_the_users_of_slices_that_are_undone_are_told():
    jobs = steady(100, 1.5, [LARGE]) + [one._replace(profile="1g.10gb") for one in steady(5, 0.05, [SMALL])]
    advice = advised(jobs, {"node": Host([gpu(A100, 0), gpu(A100, 1, SEVEN)], "slurm")})
    assert advice["text"].startswith("Make 1 GPU whole again")
    told = "5 jobs ask for --gres=gpu:1g.10gb:1, which will no longer exist; they must ask for --gres=gpu:a100:1."
    assert told in advice["text"]


def test_the_manual_applies_advice_only_to_the_hosts_that_it_changes():
    manual = (Path(__file__).parents[2] / "docs" / "advice.md").read_text()
    (command,) = (line for line in manual.splitlines() if "slicewise.gpu.apply" in line)
    assert f"-e gpu_hosts={GROUP}" in command
