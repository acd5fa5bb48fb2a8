"""How much a change destroys on an A100 80GB, against the brute-force minimum."""

import random
from collections import Counter
from statistics import mean

import brute_force
from brute_force import Existing, Part, Wanted
from gpusim.fleet import COLLECTIONS
from mig_checks import writes
from module_server import ModuleServer

MODEL = "a100-80gb"
CHANGES = 200


def _random_changes():
    """Pairs of different mixes of profiles, the first in a random arrangement."""
    rng = random.Random(0)
    mixes = {names: layouts for names, layouts in brute_force.layouts_by_names(MODEL).items() if names}
    for __ in range(CHANGES):
        before, after = rng.sample(sorted(mixes), 2)
        yield rng.choice(mixes[before]), after, rng.randrange(len(before))


def _full(name):
    return frozenset({Part(brute_force.profiles(MODEL)[name].slices, 0)})


def measure(bench):
    host, server = bench.host(MODEL), ModuleServer(COLLECTIONS)

    def change(layout, names, busy=None):
        """Return how many GPU instances were destroyed and the least possible; None stands for a refusal."""
        current = [
            Existing(name, start, _full(name), _full(name) if position == busy else frozenset())
            for position, (name, start) in enumerate(layout)
        ]
        host.reboot()
        brute_force.seed(host, 0, MODEL, current)
        host.clear_journal()
        result = server.run(host, "mig_layout", layout=Counter(names))
        wanted = [Wanted(name, (brute_force.profiles(MODEL)[name].slices,)) for name in names]
        best = brute_force.best_change(MODEL, current, wanted)
        if result["failed"]:
            writes_in_refusals.extend(host.journal())
        return None if result["failed"] else len(writes(host, "destroy_gi")), best and best.destroyed_gis

    writes_in_refusals = []
    sevenths = [("1g.10gb", start) for start in range(7)]
    destroyed, __ = change(sevenths, ["1g.10gb"] * 5 + ["2g.20gb"])
    bench.report("7 x 1g to 5 x 1g + 2g: instances destroyed", destroyed, exactly=2)

    changes = list(_random_changes())
    idle = [change(layout, names) for layout, names, __ in changes]
    bench.report(
        f"{CHANGES} random changes: instances there before, mean", mean(len(layout) for layout, __, __ in changes)
    )
    bench.report(
        f"{CHANGES} random changes: instances destroyed, mean (target: the brute force)",
        mean(ours for ours, __ in idle),
        exactly=mean(least for __, least in idle),
    )
    busy = [change(*case) for case in changes]
    bench.report(
        "The same with one slice busy: successes (target: all that have a solution)",
        sum(ours is not None for ours, __ in busy),
        exactly=sum(least is not None for __, least in busy),
    )
    bench.report(
        "Changes that differ from the brute force", sum(ours != least for ours, least in idle + busy), exactly=0
    )

    change(sevenths, ["4g.40gb", "4g.40gb"])
    for layout in ({"2g.10gb": 3}, {"1g": 10**12}):
        host.clear_journal()
        if not server.run(host, "mig_layout", layout=layout)["failed"]:
            raise RuntimeError(f"{layout} was accepted")
        writes_in_refusals.extend(host.journal())
    bench.report("Driver writes in refusals: busy, no fit, another model's profile", len(writes_in_refusals), exactly=0)
    server.close()
