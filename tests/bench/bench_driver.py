"""How often a run calls NVML, and how long that would take at the slowest published speeds of real drivers."""

from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.values import DEFAULT_CHANGE_TIMEOUT
from gpusim.systemd import Systemd

GPUS = 8
PLAN_TIMEOUT = 600  # That of the task in roles/mig/tasks/plan.yml.
LISTING = "nvmlDeviceGetMaxMigDeviceCount"  # It begins each walk over one GPU's slices.
SECONDS = {LISTING: 10, "Destroy": 1, "Create": 0.25, "SetMigMode": 10}
SMALL, SPLIT = "all-1g", {"1c.7g.80gb": 7}


def slow_seconds(calls):
    return sum(count * seconds for name, count in calls.items() for word, seconds in SECONDS.items() if word in name)


def measure(bench):
    host, fleet = bench.host(*["a100-80gb"] * GPUS), bench.fleet()
    Systemd.install(host)
    fleet.add("node1", host)

    def calls(playbook, fails=False, **variables):
        host.count_calls()
        run = fleet.play(playbook, **variables)
        if bool(run.returncode) != fails:
            raise RuntimeError(run.output)
        return host.calls()

    def report(case, counted, most_listings, most_seconds):
        bench.report(f"{case}: NVML calls", sum(counted.values()))
        bench.report(f"{case}: listings of a GPU's slices", counted[LISTING], at_most=most_listings)
        bench.report(f"{case}: seconds at the slowest", slow_seconds(counted), at_most=most_seconds)

    def module(layout):
        return [{"slicewise.gpu.mig_layout": {"layout": layout}}]

    apply = "slicewise.gpu.apply"
    calls(apply, mig_layout=SMALL)
    report("Converged apply", calls(apply, mig_layout=SMALL), GPUS, PLAN_TIMEOUT)
    settings = {"gpu_settings": {"persistence": True}}
    calls(apply, mig_layout=SMALL, **settings)
    report("Converged apply, with settings", calls(apply, mig_layout=SMALL, **settings), GPUS, PLAN_TIMEOUT)
    report("apply, every slice replaced", calls(apply, mig_layout=SPLIT), None, None)

    host.clear_journal()
    report("mig_layout, every slice replaced", calls(module(SMALL)), 3 * GPUS, DEFAULT_CHANGE_TIMEOUT)
    writes = len(host.journal())
    host.inject("fail", writes)
    report("The same, undone at its last write", calls(module(SPLIT), fails=True), None, DEFAULT_CHANGE_TIMEOUT)
    selftest = [{"slicewise.gpu.gpu_selftest": {"gpu": 0, "state": "tested"}}]
    report("The selftest of one GPU", calls(selftest), None, DEFAULT_CHANGE_TIMEOUT)
