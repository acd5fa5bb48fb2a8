"""The replay's rules, on cases small enough to work out by hand."""

import math
import random
from dataclasses import replace

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.demand import Rule, smaller_device, tasks_of
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.fleet import Fleet, Host
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.replay import Setup, replay
from fleet_facts import gpu, named, sliced
from seeded_jobs import A100, SMALL, history, hosts, job

SEVEN = sliced(A100, *(f"1g.10gb@{start}" for start in range(7)))
HALVES = sliced(A100, "3g.40gb@0", "3g.40gb@4")


def play(jobs, nodes, sizes=(), **options):
    fleet = Fleet(nodes)
    rules = {name: Rule(tuple(model.kinds[size] for size in sizes)) for name, model in fleet.models.items() if sizes}
    return replay(tasks_of(history(jobs).jobs, fleet), fleet, Setup(fleet.today, rules), **options)


def following(scheduler, gpus=1):
    host = hosts(1, gpus, sliced(A100, "7g.80gb@0"), scheduler=scheduler)["node000"]
    names = ["1g.10gb", "3g.40gb", "7g.80gb"]
    return {"node": replace(host, on_demand={entry["pci_address"]: names for entry in host.gpus})}


def test_jobs_start_oldest_first():
    result = play([job(0, 100), job(10, 50), job(20, 5)], hosts(1, 1))
    assert (result.waits, result.times) == ([0, 90, 130], [100, 140, 135])


@pytest.mark.parametrize("seed", range(5))
def test_waits_equal_those_of_a_count_second_by_second(seed):
    rng, devices = random.Random(seed), {"": 2, "3g.40gb": 2}
    jobs = history(job(rng.randrange(300), rng.randint(1, 30), profile=rng.choice([*devices])) for __ in range(80)).jobs
    starts = {}
    for now in range(jobs[0].submit, jobs[0].submit + 3000):
        for at, one in enumerate(jobs):
            if at not in starts and one.submit <= now:
                running = [jobs[other] for other, start in starts.items() if now < start + jobs[other].seconds]
                if sum(other.profile == one.profile for other in running) < devices[one.profile]:
                    starts[at] = now
    result = play(jobs, {**hosts(2, 1), "split": Host([gpu(A100, 0, HALVES)])})
    assert result.waits == [starts[at] - one.submit for at, one in enumerate(jobs)]


@pytest.mark.parametrize(("limit", "need"), [({"cpus": 16}, {"cpus": 8}), ({"memory_mib": 64}, {"memory_mib": 30})])
def test_a_slice_is_no_use_without_cores_and_host_memory(limit, need):
    jobs = [job(0, 100, profile="1g.10gb", **need)] * 3
    assert play(jobs, hosts(1, 1, SEVEN, **limit)).waits == [0, 0, 100]


def test_a_job_with_more_cores_than_a_node_has_gets_the_node_to_itself():
    assert play([job(0, 100, cpus=1), job(1, 100, cpus=99)], hosts(1, 2, cpus=8)).waits == [0, 99]


def test_a_job_on_two_gpus_needs_both_on_one_node():
    jobs = [job(0, 100), job(0, 10), job(0, 200), job(20, 5, gpus=2)]
    assert play(jobs, hosts(2, 2)).waits[-1] == 80


def test_a_job_that_is_larger_than_a_node_takes_several():
    assert play([job(0, 100), job(1, 5, gpus=4)], hosts(2, 2)).waits == [0, 99]


def test_slices_do_not_serve_a_job_on_several_gpus():
    assert play([job(0, 5, SMALL, gpus=2)], hosts(1, 2, sliced(A100, "7g.80gb@0"))).waits == [math.inf]


def test_only_jobs_that_end_in_time_pass_a_large_one():
    jobs = [job(0, 100), job(1, 10, gpus=2), job(2, 50), job(60, 50)]
    assert play(jobs, hosts(1, 2)).waits == [0, 99, 0, 50]


@pytest.mark.parametrize(("scheduler", "wait"), [("slurm", 98), ("kubernetes", 0)])
def test_on_slurm_a_waiting_job_holds_its_node_against_other_types(scheduler, wait):
    jobs = [job(0, 100), job(1, 100), job(2, 10, profile="1g.10gb")]
    assert play(jobs, {"node": Host([gpu(A100, 0), gpu(A100, 1, SEVEN)], scheduler)}).waits == [0, 99, wait]
    apart = {"whole": Host([gpu(A100, 0)], scheduler), "split": Host([gpu(A100, 0, SEVEN)], scheduler)}
    assert play(jobs, apart).waits == [0, 99, 0]


@pytest.mark.parametrize("seed", range(5))
def test_jobs_that_hold_nodes_never_wait_for_each_other_for_ever(seed):
    rng = random.Random(seed)
    sizes = [{"gpus": 1}, {"gpus": 2}, {"gpus": 3}, {"gpus": 6, "nodes": 2}, {"profile": "1g.10gb"}]
    jobs = [
        job(rng.randrange(2000), rng.randint(1, 99), cpus=rng.choice([2, 12]), **rng.choice(sizes)) for __ in range(300)
    ]
    mixed = Host([gpu(A100, 0, SEVEN), *(gpu(A100, index) for index in (1, 2, 3))], "slurm", cpus=16)
    assert max(play(jobs, {**hosts(2, 4, scheduler="slurm", cpus=16), "mixed": mixed}).waits) < math.inf


def test_a_slice_slows_the_busy_part_of_a_job():
    assert play([job(0, 100, (5000, 10))], hosts(1, 1, SEVEN), ["1g.10gb"]).times == [pytest.approx(160)]


def test_no_device_makes_a_job_faster():
    assert play([job(0, 100, (5000, 90), profile="1g.10gb")], hosts(1, 1)).times == [100]


@pytest.mark.parametrize("use", [(None, None), (5000, None), (None, 5)])
def test_a_job_whose_use_is_not_known_keeps_its_device(use):
    nodes = {"node": Host([gpu(A100, 0), gpu(A100, 1, SEVEN)])}
    assert play([job(0, 100, use)] * 2, nodes, ["1g.10gb"]).waits == [0, 100]


def test_a_user_who_does_not_follow_the_rule_asks_as_before():
    nodes = {"node": Host([gpu(A100, 0), gpu(A100, 1, SEVEN)])}
    result = play([job(0, 100, SMALL)] * 3, nodes, ["1g.10gb"], follows=[False, True, False])
    assert result.waits == [0, 0, 100]


def test_a_job_with_no_model_takes_any_that_holds_it():
    nodes = {"node": Host([gpu(A100, 0), gpu("a30", 1)])}
    assert play([job(0, 100, (5000, 90))] * 2, nodes).waits == [0, 0]
    assert play([job(0, 100, (50_000, 90))] * 2, nodes).waits == [0, 100]


def test_named_slices_and_excluded_gpus_serve_no_job():
    nodes = {"node": Host([named(gpu(A100, 0, HALVES), {0: "chat"}), {**gpu(A100, 1, HALVES), "excluded": True}])}
    assert play([job(0, 100, profile="3g.40gb")] * 2, nodes).waits == [0, 100]


@pytest.mark.parametrize(
    ("use", "profile"),
    [
        ((7000, 12), "1g.10gb"),
        ((9500, 12), "1g.20gb"),  # It would fit but for the headroom.
        ((7000, 30), "2g.20gb"),
        ((30_000, 70), "3g.40gb"),
        ((30_000, 100), "4g.40gb"),
        ((39_000, 1), None),
        ((7000, None), None),
    ],
)
def test_the_smallest_device_that_a_job_would_have_fitted(use, profile):
    fleet = Fleet(hosts(1, 1))
    found = smaller_device(tasks_of([job(0, 1, use)], fleet)[0].need, fleet)
    assert (found and found.profile) == profile


def test_a_pass_reshapes_at_the_next_period_and_pauses_the_node():
    result = play([job(10, 100, profile="1g.10gb")], following("kubernetes"), period=60)
    assert (result.waits, result.reshapes, result.destroyed) == ([50 + 30], 1, 1)


@pytest.mark.parametrize(("scheduler", "wait"), [("kubernetes", 80), ("slurm", 620)])
def test_slurm_reshapes_only_an_empty_node(scheduler, wait):
    jobs = [job(0, 590, profile="7g.80gb"), job(10, 100, profile="1g.10gb")]
    assert play(jobs, following(scheduler, gpus=2), period=60).waits == [0, wait]


def test_a_pass_spares_a_busy_slice():
    jobs = [job(0, 1000, profile="1g.10gb"), job(100, 10, profile="7g.80gb")]
    assert play(jobs, following("kubernetes"), period=60).waits == [30, 1080 + 30 - 100]
