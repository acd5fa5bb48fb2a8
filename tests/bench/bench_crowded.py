"""What a crowd of processes, or an oversized layout, adds to a run."""

from functools import partial

from gpusim import files
from gpusim.workloads import add_container, nodes_of

PROCESSES, CONTAINERS = 5000, 56
OVERSIZED = {"wide": [{"instances": {"1g": 1}}] * 20_000, "deep": "[" * 5000 + "]" * 5000}


def _converged(bench, layout="all-1g.10gb"):
    host, fleet = bench.host(*["a100-80gb"] * 8), bench.fleet()
    for gpu in range(8):
        host.seed(gpu, *(f"1g@{start}" for start in range(7)))
    fleet.add("node1", host, mig_layout=layout, mig_persist=False)
    return host, fleet


def _play(fleet, expected="1 unchanged"):
    run = fleet.play("slicewise.gpu.apply")
    if expected not in run.output:
        raise RuntimeError(run.output)


def measure(bench):
    host, crowded = _converged(bench)
    for pid in range(1000, 1000 + CONTAINERS):
        add_container(host, nodes_of(host, pid % 8, pid % 7), pid=pid)
    for pid in range(1000 + CONTAINERS, 1000 + PROCESSES):
        files.add_process(host.root, pid, "bash", None, [])
    quiet = _converged(bench)[1]
    empty = partial(_play, quiet)
    extra = bench.extra_seconds(partial(_play, crowded), empty)
    bench.report(f"{PROCESSES} processes, {CONTAINERS} in containers with a slice: extra seconds", extra, at_most=0.5)
    # A converged host's holders are not read, and the facts always list them.
    facts = [{"slicewise.gpu.gpu_facts": {}}]
    extra = bench.extra_seconds(partial(crowded.play, facts), partial(quiet.play, facts))
    bench.report("The same for gpu_facts", extra, at_most=0.5)

    for shape, layout in OVERSIZED.items():
        fleet = _converged(bench, layout)[1]
        # Ansible's own time to read such an inventory is in both.
        ping = partial(fleet.play, [{"ansible.builtin.ping": {}}])
        extra = bench.extra_seconds(partial(_play, fleet, "too large"), ping)
        bench.report(f"Refusing a {shape} layout: seconds over a ping play", extra, at_most=1)
