"""One pass of rebalance over the facts of 1,000 mixed hosts of 8 GPUs, and 10,000 waiting jobs."""

import random

from ansible_collections.slicewise.gpu.plugins.plugin_utils._capacity.planning import (
    read_gpus,
    without_cycle_collection,
)
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.planning import plan_pass
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.supply import Host
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.waiting import Job, Node
from fleet_facts import mixed_fleet

HOSTS, JOBS = 1000, 10_000


def plain_profiles(entry):
    return [one["name"] for one in entry["mig"]["profiles"] if one["name"].endswith("gb")]


def queues(fleet):
    rng, everywhere = random.Random(1), frozenset(fleet)
    names = [name for entries in fleet.values() for name in plain_profiles(entries[0])]
    pools = [everywhere, *(frozenset(rng.sample(sorted(fleet), HOSTS // 5)) for __ in range(20))]
    yield (
        "One slice of one of five sizes, on any host",
        [Job(f"job {n}", {rng.choice(["1g", "2g", "3g", "4g", "7g"]): 1}, everywhere, n) for n in range(JOBS)],
    )
    yield (
        "One or two slices of any profile, and CPUs, in 21 overlapping pools",
        [
            Job(
                f"job {n}",
                {rng.choice(names): rng.choice([1, 1, 2])},
                rng.choice(pools),
                n,
                {"cpu": rng.randint(1, 16)},
            )
            for n in range(JOBS)
        ],
    )


@without_cycle_collection()
def plan(fleet, jobs):
    hosts = {
        name: Host(
            Node(room={"cpu": 128}),
            [gpu for gpu, _is_known in read_gpus(name, entries)],
            {entry["pci_address"]: plain_profiles(entry) for entry in entries},
        )
        for name, entries in fleet.items()
    }
    return plan_pass(hosts, jobs)


def measure(bench):
    fleet = mixed_fleet(HOSTS)
    for name, jobs in queues(fleet):
        plans = []
        seconds = bench.seconds(lambda jobs=jobs, plans=plans: plans.append(plan(fleet, jobs)))
        bench.check(name, seconds, bench.TIME)
        bench.report("  jobs served", plans[0].served)
        bench.report("  hosts that change", len(plans[0].changes))
