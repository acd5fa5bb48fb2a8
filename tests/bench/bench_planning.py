"""The slowest plan that can be found for an 8-GPU host, and the slowest refusal."""

import random
from collections import Counter
from contextlib import suppress
from functools import partial
from statistics import median

import brute_force
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.module_utils._core.gpus.exclusion import Exclusion
from ansible_collections.slicewise.gpu.plugins.module_utils._core.holders.nvidia import mark
from ansible_collections.slicewise.gpu.plugins.module_utils._core.holders.rule import BusyRule
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.goals import layout_goals
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.host_plan import HostPlan
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.layout import parse_layout
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.driver import Driver
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.nvml import session
from brute_force import Existing
from gpusim.fleet import COLLECTIONS
from module_server import ModuleServer

# Layouts with the most arrangements, of GPU instances or of compute instances.
HARD_LAYOUTS = [
    "all-balanced",
    {"1g": "max"},
    {"1g": 3, "1g.10gb+me": 1, "1g.20gb": 1},
    {"1g": 2, "1g.10gb+me": 1, "1g.20gb": 1, "2g": 1},
    {"1c.2g.20gb": 2, "1c.3g.40gb": 2, "1g": "max"},
    {"1c.2g.20gb": "max"},
    {"1c.7g.80gb": 3, "2c.7g.80gb": 2},
    [{"instances": [{"profile": "7g", "compute": ["3c", "2c", "1c", "1c"]}]}],
    [
        {
            "instances": [
                {"profile": "1g", "count": 3},
                {"profile": "1g", "count": 3, "compute": []},
                {"profile": "1g.10gb+me"},
            ]
        }
    ],
]
REFUSED_LAYOUTS = [
    {"1g": 10**12},
    {"1g": 7, "2g": 3, "3g": 2},
    {"1c.7g.80gb": 64, "1c.4g.40gb": 64, "1c.3g.40gb": 64},
    [{"instances": [{"profile": "1g"}] * 5000}],
]


def _fill_at_random(host, model, rng):
    host.reboot()
    mixes = list(brute_force.layouts_by_names(model).values())
    for gpu in range(8):
        current = []
        for name, start in rng.choice(rng.choice(mixes)):
            parts = rng.choice(brute_force.all_fillings(model, name))
            current.append(Existing(name, start, parts, frozenset(p for p in sorted(parts) if rng.random() < 0.1)))
        brute_force.seed(host, gpu, model, current)


def _planning_seconds(bench, layout):
    with session() as nvml:
        gpus = mark(Driver(nvml).snapshot(Exclusion()), BusyRule())

    def plan():
        with suppress(Invalid):
            HostPlan(gpus, partial(layout_goals, parse_layout(layout), excluded=Exclusion()))

    return median(bench.seconds(plan) for __ in range(3))


def measure(bench):
    rng, times = random.Random(0), []
    for model in ("a30", "rtx-pro-6000", "h100-80gb"):
        host = bench.host(*[model] * 8)
        bench.enter(host)
        for names in rng.choices([names for names in brute_force.layouts_by_names(model) if names], k=30):
            _fill_at_random(host, model, rng)
            times.append(_planning_seconds(bench, Counter(names)))
    for instances in ([], [f"1g@{start}" for start in range(7)], ["7g@0:" + ",".join(["1c"] * 7)]):
        host.reboot()
        for gpu in range(8):
            host.seed(gpu, *instances)
        times += [_planning_seconds(bench, layout) for layout in HARD_LAYOUTS]
    bench.report(f"Planning an 8-GPU host, median of {len(times)} cases, ms", 1000 * median(times))
    bench.check("The slowest plan for eight GPUs", 1000 * max(times), bench.TIME)

    server = ModuleServer(COLLECTIONS)
    server.run(host, "mig_layout", layout="all-1g", check=True)  # the first call also starts the server
    slowest = max(bench.seconds(partial(server.run, host, "mig_layout", layout=layout)) for layout in REFUSED_LAYOUTS)
    server.close()
    bench.check("The slowest refusal of bad input", slowest, bench.TIME)
