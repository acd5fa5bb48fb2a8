"""fit_capacity on 1,000 mixed hosts of 8 GPUs. Each demand runs in a process of its own, for its peak memory."""

import json
import os
import resource
import subprocess
import sys
import time

HOSTS = 1000
DEMANDS = {
    "fits in free space": {"1g": 14000, "2g": 2700, "3g": 400, "4g": 300},
    "changes half of the hosts": {"1g": 17000, "2g": 3500, "3g": 2000},
    "changes nearly every host": {"1g": 12000, "2g": 4000, "3g": 2500, "7g": 400, "3g.40gb": 300},
}


def plan(path, demand):
    from ansible_collections.slicewise.gpu.plugins.plugin_utils._capacity.planning import plan_fleet

    with open(path) as file:
        fleet = json.load(file)
    started = time.perf_counter()
    found = plan_fleet(fleet, demand, allow_split=True)
    return {
        "seconds": time.perf_counter() - started,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 10**6,
        "destroyed": found.destroyed,
        "hosts": len(found.layouts),
        "is_proven": found.is_proven,
    }


def measure(bench):
    from fleet_facts import mixed_fleet

    path = bench.folder / "fleet.json"
    path.write_text(json.dumps(mixed_fleet(HOSTS)))
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    proven, megabytes = 0, []
    for name, demand in DEMANDS.items():
        command = [sys.executable, __file__, str(path), json.dumps(demand)]
        found = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
        proven += found["is_proven"]
        megabytes.append(found["megabytes"])
        bench.check(f"A demand that {name}", found["seconds"], bench.TIME)
        bench.report("  hosts that change", found["hosts"])
        bench.report("  instances destroyed", found["destroyed"])
    bench.check("The peak memory of the three", max(megabytes), bench.MEMORY)
    bench.report("plans proven to be the least disruptive", proven, exactly=len(DEMANDS))


if __name__ == "__main__":
    print(json.dumps(plan(sys.argv[1], json.loads(sys.argv[2]))))
