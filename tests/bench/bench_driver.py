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

    def check(case, counted, timeout=None):
        bench.check(case, sum(counted.values()), column="Calls")
        bench.check(case, counted[LISTING], column="Listings")
        bench.check(case, slow_seconds(counted), column="Seconds", target=timeout)

    def module(layout):
        return [{"slicewise.gpu.mig_layout": {"layout": layout}}]

    apply = "slicewise.gpu.apply"
    calls(apply, mig_layout=SMALL)
    check("apply on a converged host", calls(apply, mig_layout=SMALL), PLAN_TIMEOUT)
    settings = {"gpu_settings": {"persistence": True}}
    calls(apply, mig_layout=SMALL, **settings)
    check("The same with gpu_settings", calls(apply, mig_layout=SMALL, **settings), PLAN_TIMEOUT)
    check("apply replaces every slice", calls(apply, mig_layout=SPLIT))

    host.clear_journal()
    check("mig_layout replaces every slice", calls(module(SMALL)), DEFAULT_CHANGE_TIMEOUT)
    writes = len(host.journal())
    host.inject("fail", writes)
    check("The same, undone at its last write", calls(module(SPLIT), fails=True), DEFAULT_CHANGE_TIMEOUT)
    selftest = [{"slicewise.gpu.gpu_selftest": {"gpu": 0, "state": "tested"}}]
    check("The selftest of one GPU", calls(selftest), DEFAULT_CHANGE_TIMEOUT)
