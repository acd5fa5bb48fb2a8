"""The planning of a pass, on facts."""

import random
from dataclasses import replace

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.facts import from_facts
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.planning import plan_pass
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.supply import Host
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.waiting import Job, Node
from brute_force import all_layouts
from fleet_facts import gpu, random_contents, sliced

CARD = "a100-80gb"
PROFILES = ["1g.10gb", "2g.20gb", "3g.40gb", "4g.40gb", "7g.80gb"]
SEVEN = " ".join(f"1g.10gb@{start}" for start in range(7))


def host(*contents, fixed=(), **node):
    """Each GPU is a text such as "3g.40gb@4! 1g.10gb@0", or a list of instances."""
    gpus = [
        from_facts(gpu(CARD, index, sliced(CARD, *one.split()) if isinstance(one, str) else one))
        for index, one in enumerate(contents)
    ]
    return Host(Node(**node), gpus, {one.pci_address: PROFILES for one in gpus if one.index not in fixed})


def job(since, slices, hosts="abc", **more):
    return Job(f"job{since}", {slices: 1} if isinstance(slices, str) else slices, frozenset(hosts), since, **more)


def shapes(plan):
    return {
        (name, change.plan.after.index): " ".join(one.label.replace(" at ", "@") for one in change.plan.after.instances)
        for name, changes in plan.changes.items()
        for change in changes
    }


def unserved(plan):
    return [left.job.name for left in plan.unserved]


def after(hosts, plan):
    changed = {(name, one.plan.after.index): one.plan.after for name, all_ in plan.changes.items() for one in all_}
    return {
        name: replace(found, gpus=[changed.get((name, one.index), one) for one in found.gpus])
        for name, found in hosts.items()
    }


def test_the_oldest_job_gets_the_room_and_a_job_without_any_blocks_nobody():
    hosts = {"a": host("1g.10gb@0! 3g.40gb@4")}
    plan = plan_pass(hosts, [job(4, "3g"), job(3, {"2g": 2}), job(1, "7g"), job(2, "5g")])
    assert shapes(plan) == {("a", 0): "1g.10gb@0 1g.10gb@1 2g.20gb@2 2g.20gb@4 1g.10gb@6"}
    assert [one.name for one in plan.changes["a"][0].jobs] == ["job3"]
    assert unserved(plan) == ["job1", "job2", "job4"]


def test_hosts_with_the_same_gpus_keep_their_own_names_and_their_own_fixed_gpus():
    hosts = {
        "a": host(SEVEN, SEVEN, aliases={"big": "7g.80gb"}),
        "b": host(SEVEN, SEVEN, aliases={"big": "4g.40gb"}),
        "c": host(SEVEN, SEVEN, aliases={"big": "4g.40gb"}, fixed=[0]),
    }
    plan = plan_pass(hosts, [job(1, "big", "a"), job(2, "big", "b"), job(3, {"big": 2}, "c"), job(4, "big", "c")])
    half = "4g.40gb@0 1g.10gb@4 1g.10gb@5 1g.10gb@6"
    assert (shapes(plan), unserved(plan)) == ({("a", 0): "7g.80gb@0", ("b", 0): half, ("c", 1): half}, ["job3"])


def test_an_idle_slice_is_kept_for_the_older_job():
    plan = plan_pass({"a": host("7g.80gb@0")}, [job(1, "7g"), job(2, "1g", count=7)])
    assert (plan.changes, unserved(plan)) == ({}, ["job2"])


@pytest.mark.parametrize(
    "other", [host("3g.40gb@0", fixed=[0]), host("3g.40gb@0", frozen="jobs"), Host(Node(idle={"3g.40gb": 1}))]
)
def test_an_idle_slice_serves_also_where_nothing_may_change(other):
    plan = plan_pass({"a": host(SEVEN), "b": other}, [job(1, "3g.40gb")])
    assert (plan.changes, plan.served) == ({}, 1)


@pytest.mark.parametrize(
    ("cheap", "waiting"),
    [
        (host("7g.80gb@0"), job(1, "3g", hosts="b")),
        (host("7g.80gb@0", frozen="jobs"), job(1, "3g")),
        (host("3g.40gb@0", closed="drained"), job(1, "3g")),
        (host("7g.80gb@0", fixed=[0]), job(1, "3g")),
        (replace(host("7g.80gb@0"), obstacle="drift"), job(1, "3g")),
        (host("3g.40gb@0", room={"cpu": 1}), job(1, "3g", needs={"cpu": 2})),
    ],
)
def test_a_cheaper_host_that_cannot_take_the_job_is_passed_over(cheap, waiting):
    assert list(plan_pass({"a": cheap, "b": host(SEVEN)}, [waiting]).changes) == ["b"]


def test_a_node_is_promised_to_no_more_jobs_than_fit_beside_each_other():
    hosts = {"a": host("7g.80gb@0", room={"cpu": 5}), "b": host("3g.40gb@0 3g.40gb@4", room={"cpu": 2})}
    plan = plan_pass(hosts, [job(1, "1g", needs={"cpu": 2}, count=4)])
    assert (sorted(plan.changes), plan.served) == (["a", "b"], 3)


def test_a_job_of_several_slices_or_nodes_gets_all_or_nothing():
    hosts = {"a": host("3g.40gb@0"), "b": host("7g.80gb@0!")}
    assert (
        plan_pass(hosts, [job(1, "2g", nodes=2), job(2, {"4g": 2}), job(3, "1g", ignored_because="held")]).changes == {}
    )
    assert shapes(plan_pass(hosts, [job(1, {"3g": 1, "2g": 2})])) == {("a", 0): "2g.20gb@0 2g.20gb@2 3g.40gb@4"}


def test_the_site_s_own_name_means_another_profile_on_each_node():
    hosts = {"a": host(SEVEN, aliases={"big": "7g.80gb"}), "b": host(SEVEN, aliases={"big": "4g.40gb"})}
    assert [shape[:7] for shape in shapes(plan_pass(hosts, [job(1, "big", count=2)])).values()] == [
        "7g.80gb",
        "4g.40gb",
    ]


def test_one_job_destroys_as_few_instances_as_the_brute_force():
    rng = random.Random(1)
    for __ in range(60):
        contents, wanted = random_contents(rng, CARD), rng.choice(PROFILES)
        present = {(one.profile, one.start) for one in contents}
        busy = {(one.profile, one.start) for one in contents if one.busy}
        losses = [
            len(present - layout)
            for layout in map(set, all_layouts(CARD))
            if busy <= layout and any(name == wanted for name, _start in layout - busy)
        ]
        plan = plan_pass({"a": host(contents)}, [job(1, wanted)])
        steps = [step.action for change in plan.changes.get("a", ()) for step in change.plan.steps]
        assert (plan.served, steps.count("destroy_gpu_instance")) == (bool(losses), min(losses, default=0))


def test_nothing_busy_is_disturbed_and_a_second_pass_changes_nothing():
    rng = random.Random(1)
    states = [random_contents(rng, CARD, odd=0.2) for __ in range(40)]
    for __ in range(80):
        hosts = {name: host(*(rng.choice(states) for __ in range(2)), room={"cpu": 8}) for name in "abc"}
        jobs = [
            job(
                n, {rng.choice(PROFILES): rng.choice([1, 1, 2])}, rng.sample("abc", 2), needs={"cpu": rng.randint(1, 3)}
            )
            for n in range(rng.randint(1, 14))
        ]
        plan = plan_pass(hosts, jobs)
        assert not any(step.disturbs for all_ in plan.changes.values() for one in all_ for step in one.plan.steps)
        again = plan_pass(after(hosts, plan), jobs)
        assert (again.changes, unserved(again)) == ({}, unserved(plan))


def test_no_slice_is_made_that_the_next_pass_would_promise_to_a_job_which_has_one():
    hosts = {"a": host("7g.80gb@0"), "b": host("4g.40gb@0 3g.40gb@4!")}
    plan = plan_pass(hosts, [job(1, "4g", "ab"), job(2, "4g", "a"), job(3, "3g", "b")])
    assert (plan.changes, unserved(plan)) == ({}, ["job2", "job3"])


def with_name(found):
    (only,) = found.gpus
    return replace(found, gpus=[replace(only, instances=(replace(only.instances[0], name="chat"),))])


@pytest.mark.parametrize(
    "useless",
    [
        host("3g.40gb@0", fixed=[0], idle={}),
        host("3g.40gb@0", idle={}),
        replace(host("3g.40gb@0", idle={"7g.80gb": 1}), obstacle="it needs apply first"),
        replace(host("7g.80gb@0", idle={}), withheld=[gpu(CARD, 0, [])["pci_address"]]),
        with_name(host("3g.40gb@0", fixed=[0])),
        with_name(host("7g.80gb@0")),
    ],
)
def test_what_a_scheduler_cannot_give_out_is_neither_counted_nor_made(useless):
    plan = plan_pass({"a": useless, "b": host(SEVEN)}, [job(1, "3g.40gb")])
    assert (list(plan.changes), plan.served) == (["b"], 1)


def test_a_host_serves_as_many_of_its_idle_slices_as_its_scheduler_has():
    plan = plan_pass({"a": host("3g.40gb@0 3g.40gb@4", idle={"3g.40gb": 1})}, [job(1, "3g", count=2)])
    assert (plan.changes, plan.served) == ({}, 1)


def test_slices_that_a_scheduler_does_not_give_out_still_make_room():
    hosts = {"a": host(SEVEN, idle={}), "b": host(SEVEN, idle={"1g.10gb": 7})}
    plan = plan_pass(hosts, [job(1, "7g", "a"), job(2, "1g", count=7)])
    assert (shapes(plan), plan.served) == ({("a", 0): "7g.80gb@0"}, 8)


def test_a_host_whose_last_change_failed_is_the_last_to_be_reshaped():
    hosts = {"a": replace(host("7g.80gb@0"), has_failed=True), "b": host(SEVEN)}
    assert list(plan_pass(hosts, [job(1, "3g")]).changes) == ["b"]
    assert list(plan_pass(hosts, [job(1, "3g", count=3)]).changes) == ["a", "b"]
    assert plan_pass(hosts, [job(1, "7g")]).changes == {}
