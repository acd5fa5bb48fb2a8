"""fit_capacity on made-up facts. Layouts are judged by the brute force's rules, never by the planner's."""

import itertools
import random
import sys
from collections import Counter
from functools import lru_cache

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.slicewise.gpu.plugins.filter.fit_capacity import fit_capacity
from ansible_collections.slicewise.gpu.plugins.plugin_utils._capacity import planning, program
from brute_force import Existing, Part, all_layouts, is_legal, profiles
from fleet_facts import gpu, mixed_fleet, random_contents, sliced
from gpusim import MIG_MODELS

A100 = "a100-80gb"
SEVEN = [f"1g.10gb@{start}" for start in range(7)]


def a100(*texts, index=0):
    return gpu(A100, index, sliced(A100, *texts))


def places(entry):
    """A layout entry as (profile, start) pairs, or None for MIG off."""
    return None if entry.get("mig") is False else {(item["profile"], item["start"]) for item in entry["instances"]}


@lru_cache(maxsize=None)
def meaning(model, name):
    if "." in name:
        return name if name in profiles(model) else None
    plain = [p for p in profiles(model).values() if p.name.startswith(f"{name}.") and p.name.endswith("gb")]
    return min(plain, key=lambda profile: profile.memory_mib).name if plain else None


def tally(model, layout, demand):
    """Count slices by the set of the demand's names that each can serve."""
    served = (frozenset(name for name in demand if meaning(model, name) == profile) for profile, __ in layout or ())
    return Counter(filter(None, served))


def shortfall(counts, demand):
    """By Hall's theorem, the most that any set of names lacks."""
    groups = [set(names) for size in range(len(demand) + 1) for names in itertools.combinations(demand, size)]
    return max(sum(map(demand.get, group)) - sum(n for names, n in counts.items() if names & group) for group in groups)


def brute_force(hosts, demand, may_split):
    """The least (shortfall, destroyed, hosts, GPUs, splits) over every legal layout of every GPU."""
    best = {frozenset(): (0, 0, 0, 0)}
    for host, cards in hosts.items():
        reached = {(counts, False): cost for counts, cost in best.items()}
        for model, contents in cards:
            now = {(part.profile, part.start) for part in contents or ()}
            busy = {(part.profile, part.start) for part in contents or () if part.busy}
            ways = {(frozenset(tally(model, now, demand).items()), False): 0}
            for layout in map(set, all_layouts(model) if contents is not None or host in may_split else ()):
                if busy <= layout != now:
                    way = frozenset(tally(model, layout, demand).items()), True
                    ways[way] = min(ways.get(way, 99), len(now - layout))
            before, reached = reached, {}
            for ((counts, touched), cost), ((more, changes), lost) in itertools.product(before.items(), ways.items()):
                total = Counter(dict(counts)) + Counter(dict(more))
                capped = frozenset((names, min(n, sum(map(demand.get, names)))) for names, n in total.items())
                step = (lost, changes and not touched, changes, changes and contents is None)
                key, value = (capped, touched or changes), tuple(map(sum, zip(cost, step)))
                reached[key] = min(reached.get(key, value), value)
        best = {}
        for (counts, __), cost in reached.items():
            best[counts] = min(best.get(counts, cost), cost)
    return min((shortfall(dict(counts), demand), *cost) for counts, cost in best.items())


def judge(hosts, demand, may_split, layouts):
    """The same five figures for these layouts, which must be legal and spare what is busy."""
    counts, destroyed, changed, splits = Counter(), 0, 0, 0
    for host, cards in hosts.items():
        entries = {entry["gpus"][0]: entry for entry in layouts.get(host, ())}
        for index, (model, contents) in enumerate(cards):
            now = None if contents is None else {(part.profile, part.start) for part in contents}
            entry = entries.get(gpu(model, index)["pci_address"])
            after = places(entry) if entry else now
            assert not entry or after != now
            counts += tally(model, after, demand)
            if after != now:
                assert is_legal(model, after) and (now is not None or host in may_split)
                assert {(part.profile, part.start) for part in contents or () if part.busy} <= after
                destroyed, changed, splits = (
                    destroyed + len((now or set()) - after),
                    changed + 1,
                    splits + (now is None),
                )
    return shortfall(counts, demand), destroyed, len(layouts), changed, splits


def small_fleet(seed):
    rng = random.Random(seed)
    models = [A100, rng.choice(MIG_MODELS)]
    hosts = {}
    for number in range(rng.randint(2, 3)):
        cards = [rng.choice(models) for __ in range(rng.randint(1, 3))]
        hosts[f"h{number}"] = [(key, None if rng.random() < 0.15 else random_contents(rng, key, 0.2)) for key in cards]
    most = {"1g": 14, "2g": 5, "3g": 3, "4g": 2, "7g": 1, "3g.40gb": 2, "1g.10gb": 6, "1g.20gb": 4, "1g.10gb+me": 3}
    demand = {name: rng.randint(1, most[name]) for name in rng.sample(sorted(most), rng.randint(1, 3))}
    return hosts, demand, [host for host in hosts if rng.random() < 0.5]


@pytest.mark.parametrize("seed", range(60))
def test_equals_a_brute_force(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(program, "_NEARBY_VARIABLES", 0)  # As on a large fleet, where the shortcut can miss.
    hosts, demand, may_split = small_fleet(seed)
    facts = {host: [gpu(key, n, contents) for n, (key, contents) in enumerate(hosts[host])] for host in hosts}
    best = brute_force(hosts, demand, may_split)
    if best[0]:
        with pytest.raises(planning.Invalid) as refusal:
            planning.plan_fleet(facts, demand, may_split)
        assert sum(refusal.value.details["short"].values()) == best[0]
        demand = refusal.value.details["fits"]
        best = brute_force(hosts, demand, may_split)
        assert best[0] == 0
    plan = fit_capacity(facts, demand, may_split)
    assert judge(hosts, demand, may_split, plan["layouts"]) == best
    assert plan["destroyed"] == best[1]


def test_a_demand_that_is_met_changes_nothing():
    fleet = {"a": [a100(*SEVEN[:2], "3g.40gb@4!")], "cpu": [], "unread": None}
    for demand in ({"1g": 2, "3g.40gb": 1}, {"1g": 0}, {"7g": 0, "1g": 1}):
        assert fit_capacity(fleet, demand) == {"layouts": {}, "destroyed": 0}


def test_only_what_the_demand_needs_is_created_and_the_most_room_is_left():
    plan = fit_capacity({"a": [a100()]}, {"1g": 2})
    assert {start for __, start in places(plan["layouts"]["a"][0])} < {4, 5, 6}
    assert len(plan["layouts"]["a"][0]["instances"]) == 2


def test_slices_that_exist_serve_before_new_ones_when_two_names_overlap():
    fleet = {"a": [a100()], "b": [gpu("h200", 0, sliced("h200", "1g.18gb@0", "1g.18gb@1"))]}
    plan = fit_capacity(fleet, {"1g": 2, "1g.10gb": 1})
    assert {host: len(layout[0]["instances"]) for host, layout in plan["layouts"].items()} == {"a": 1}


def test_a_layout_describes_only_the_gpus_that_change():
    divided = [Existing("4g.40gb", 0, frozenset({Part(2, 0), Part(2, 2)}), frozenset({Part(2, 0)}))]
    fleet = {"a": [gpu(A100, 0), gpu("l40s", 1), gpu(A100, 2, divided), a100("7g.80gb@0", index=3)]}
    assert fit_capacity(fleet, {"3g": 1})["layouts"]["a"] == [
        {
            "gpus": ["0000:27:00.0"],
            "instances": [
                {"profile": "4g.40gb", "start": 0, "compute": ["2c", "2c"]},
                {"profile": "3g.40gb", "start": 4},
            ],
        },
    ]


@pytest.mark.parametrize("parts", [(), (Part(3, 0), Part(3, 4))])
def test_an_empty_or_divided_instance_is_refilled_rather_than_destroyed(parts):
    fleet = {"a": [gpu(A100, 0, [Existing("7g.80gb", 0, frozenset(parts))])]}
    layout = [{"gpus": ["0000:07:00.0"], "instances": [{"profile": "7g.80gb", "start": 0}]}]
    assert fit_capacity(fleet, {"7g": 1}) == {"layouts": {"a": layout}, "destroyed": 0}


def test_free_space_is_used_before_compute_instances_are_destroyed():
    fleet = {"a": [gpu(A100, 0, [Existing("7g.80gb", 0, frozenset({Part(3, 0)}))])], "b": [a100()]}
    assert list(fit_capacity(fleet, {"7g": 1})["layouts"]) == ["b"]


@pytest.mark.parametrize(
    ("allow_split", "split"),
    [(True, 0), ("yes", 0), (["a"], 0), ({"a": "all"}, 0), ({"a": [1]}, 1), ({"a": "1-3"}, 1), ({"a": "[1]"}, 1)],
)
def test_whole_gpus_are_split_where_that_is_allowed(allow_split, split):
    layout = fit_capacity({"a": [gpu(A100, 0), gpu(A100, 1)]}, {"1g": 1}, allow_split)["layouts"]["a"]
    assert [entry["gpus"] for entry in layout] == [[gpu(A100, split)["pci_address"]]]


@pytest.mark.parametrize("allow_split", [False, None, "", " false ", [], ["b"], {"a": "no"}, {"a": []}, {"a": [5]}])
def test_whole_gpus_stay_whole_elsewhere(allow_split):
    with pytest.raises(AnsibleFilterError, match="`mig_allow_split` does not cover: 1"):
        fit_capacity({"a": [gpu(A100, 0)]}, {"1g": 1}, allow_split)


@pytest.mark.parametrize(("value", "message"), [(0, "a switch or a GPU"), ("sure", "true, false or a value for")])
def test_an_unclear_permission_is_refused(value, message):
    with pytest.raises(AnsibleFilterError, match=message):
        fit_capacity({"a": [gpu(A100, 0)]}, {"1g": 1}, {"a": value})


def test_a_gpu_that_is_busy_or_protected_as_a_whole_gets_nothing():
    gpus = [gpu(A100, 0, busy=True), gpu(A100, 1), a100(index=2)]
    with pytest.raises(AnsibleFilterError, match="busy or protected as a whole: 3"):
        fit_capacity({"a": gpus}, {"1g": 1}, True, protect=[entry["uuid"] for entry in gpus[1:]])


def test_a_named_slice_stays_with_its_name():
    entry = a100("3g.40gb@0", "3g.40gb@4")
    entry["mig"]["instances"][1]["name"] = "chat"
    (layout,) = fit_capacity({"a": [entry]}, {"1g": 1}, protect=["chat", "other"])["layouts"]["a"]
    assert {"profile": "3g.40gb", "start": 4, "name": "chat"} in layout["instances"]
    with pytest.raises(AnsibleFilterError):
        fit_capacity({"a": [entry]}, {"7g": 1})


@pytest.mark.parametrize(("protected", "made_at"), [(0, 4), (1, 0)])
def test_a_protected_slice_stays(protected, made_at):
    entry = a100("1g.10gb@0", "1g.10gb@4")
    plan = fit_capacity({"a": [entry]}, {"3g": 1}, protect=entry["devices"][protected]["uuid"].lower())
    assert ("3g.40gb", made_at) in places(plan["layouts"]["a"][0])


def test_a_vgpu_gets_nothing():
    guest = a100()
    guest["mig"]["vgpu"] = True
    with pytest.raises(AnsibleFilterError, match=r"vGPUs.*: 1"):
        fit_capacity({"a": [guest]}, {"1g": 1})


def test_what_could_not_be_read_is_left_alone():
    unlisted, unread = a100("7g.80gb@0"), a100(index=1)
    unlisted["devices"][0]["busy"] = None
    unread.update(devices=None, mig={**unread["mig"], "instances": None, "profiles": None})
    with pytest.raises(AnsibleFilterError, match=r"could not be read.*: 3"):
        fit_capacity({"a": [unlisted], "b": [a100(), unread]}, {"1g": 1}, True)


def test_a_gpu_that_lists_no_profiles_borrows_those_of_its_model():
    silent = gpu(A100, 0)
    silent["mig"]["profiles"] = None
    with pytest.raises(AnsibleFilterError, match="lists no profiles while MIG is off"):
        fit_capacity({"a": [silent], "b": [gpu("h200", 0, sliced("h200", "7g.141gb@0!"))]}, {"1g": 1}, True)
    assert list(fit_capacity({"a": [silent], "b": [a100("7g.80gb@0!")]}, {"1g": 1}, True)["layouts"]) == ["a"]


def test_a_shortfall_says_what_is_short_and_how_much_would_fit():
    with pytest.raises(AnsibleFilterError) as refusal:
        fit_capacity({"a": [a100("1g.10gb@0!"), a100(index=1)]}, {"1g": 10, "7g.80gb": 2})
    assert str(refusal.value).endswith(
        "The demand cannot be met: 7g.80gb is short by 2. This much would fit: {1g: 10, 7g.80gb: 0}. "
        "Asked for alone, 1 x 7g.80gb would fit. Left as they are: instances that are busy or protected: 1."
    )


def test_a_profile_that_no_gpu_has_is_named_with_those_that_exist():
    with pytest.raises(AnsibleFilterError, match=r"No GPU offers 3g\.20gb; .* 3g\.40gb"):
        fit_capacity({"a": [a100()]}, {"3g.20gb": 1})


@pytest.mark.parametrize("demand", ["{1g: 2, 3g.40gb: 1}", "1g: 2\r\n3g: 1\r\n", {" MIG 1G ": "2", 9: 1.0}])
def test_a_demand_may_be_typed_in_any_way(demand):
    assert fit_capacity({"a": [a100()]}, demand) == fit_capacity({"a": [a100()]}, {"1g": 2, "3g": 1})


@pytest.mark.parametrize(
    ("demand", "message"),
    [
        *((blank, "counts by profile") for blank in (None, "", {}, ["1g"], "1g=4")),
        *(({"1g": count}, "whole number from 0 to 1000000") for count in (-1, 1.5, "max", True, None, 10**7)),
        ({"big": 1}, "not a MIG profile"),
        ({"1c.3g.40gb": 1}, "names a compute instance"),
        ({"1g": 1, "1G": 2}, "twice"),
        (dict.fromkeys(range(33), 1), "the limit is 32"),
    ],
)
def test_a_wrong_demand_is_refused(demand, message):
    with pytest.raises(AnsibleFilterError, match=message):
        fit_capacity({"a": [a100()]}, demand)


@pytest.mark.parametrize("fleet", [[], "a", {"a": "text"}, {"a": [{"index": 0}]}, {"a": [3]}])
def test_input_that_is_not_facts_is_refused(fleet):
    with pytest.raises(AnsibleFilterError, match=r"ansible_facts\.gpus|gpu_facts module"):
        fit_capacity(fleet, {"1g": 1})


def test_the_order_of_the_hosts_does_not_change_the_plan():
    fleet, demand = mixed_fleet(12), {"1g": 190, "3g": 25}
    plan = fit_capacity(fleet, demand)
    assert plan["layouts"] and plan == fit_capacity(dict(reversed(fleet.items())), demand)


def test_running_out_of_time_is_never_reported_as_a_shortfall(monkeypatch):
    monkeypatch.setattr(planning, "SEARCH_SECONDS", 0)
    with pytest.raises(AnsibleFilterError, match="No way to meet the demand was found in 0 seconds"):
        fit_capacity(mixed_fleet(12), {"1g": 190, "3g": 25})


def test_a_search_that_is_cut_short_still_meets_the_demand_and_says_so(monkeypatch):
    least_disruptive = planning.Choice.least_disruptive

    def out_of_time(choice):
        choice._program._deadline = 0
        return least_disruptive(choice)

    monkeypatch.setattr(planning.Choice, "least_disruptive", out_of_time)
    rng, demand = random.Random(3), {"2g": 20, "3g": 8}
    hosts = {f"h{number}": [(A100, random_contents(rng, A100, 0.1))] for number in range(30)}
    plan = planning.plan_fleet({host: [gpu(A100, 0, cards[0][1])] for host, cards in hosts.items()}, demand)
    assert not plan.is_proven
    assert judge(hosts, demand, (), plan.layouts)[:2] == (0, plan.destroyed)


def test_a_missing_solver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "highspy", None)
    with pytest.raises(AnsibleFilterError, match="pip install highspy"):
        fit_capacity({"a": [a100()]}, {"1g": 1})
