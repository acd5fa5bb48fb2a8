"""adopt on 1,000 hosts, and the controller's plan for taking over 1,000 Slurm nodes."""

import pytest
import yaml
from gpusim.systemd import Systemd
from slurmsim import Slurm

HOSTS = 1000
PING = [{"ansible.builtin.ping": {}}]


def measure(bench):
    slurm_plan(bench)
    fleet = bench.fleet()
    # adopt only reads, so many names can stand for one simulated host.
    kinds = [bench.host(*["a100-80gb"] * 8) for _kind in range(4)]
    for gpus, host in enumerate(kinds):
        Systemd.install(host)
        for gpu in range(gpus):
            host.seed(gpu, "3g@4", "2g@0", "1g@2")
    for number in range(HOSTS):
        fleet.add(f"gpu{number:04}", kinds[number * len(kinds) // HOSTS])

    def play(playbook):
        run = fleet.play(playbook, timeout=3600)
        if run.returncode != 0:
            raise RuntimeError(run.output[-3000:])

    ratio = bench.seconds(lambda: play("slicewise.gpu.adopt")) / bench.seconds(lambda: play(PING))
    bench.check(f"adopt on {HOSTS:,} hosts over a ping play", ratio, bench.TIME)
    text = (fleet.folder / "gpu-adopted.yml").read_text()
    bench.report("  groups in its file", len(yaml.safe_load(text)["gpu_adopted"]["children"]), exactly=len(kinds))
    bench.check("The file that it writes", text.count("\n"))


def slurm_plan(bench):
    from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import controller, node

    host = bench.host(*["a100-80gb"] * 8)
    with pytest.MonkeyPatch.context() as patch:
        bench.enter(host)
        slurm = Slurm(host.root, patch)
        nodes = "".join(f"NodeName=n{number} CPUs=64 Gres=gpu:a100:8\n" for number in range(HOSTS))
        slurm.put("etc/slurm/slurm.conf", f"GresTypes=gpu\n{nodes}PartitionName=all Nodes=ALL\n")
        slurm.put("etc/slurm/gres.conf", f"NodeName=n[0-{HOSTS - 1}] Name=gpu Type=a100 File=/dev/nvidia[0-7]\n")
        slurm.load()
        request = {"name": "n0", "host": "n0", "settings": {}, "cluster": {"controller": "head", "take_over": True}}
        request.update(changing=False, planned_gpus=None, rollout={}, partitions=None, groups=[], shared_config=True)
        first = node.plan({**request, "shipped": {"digest": ""}}, False)["report"]
        names = (f"n{number}" for number in range(HOSTS))
        reports = [
            {**first, "name": name, "host": name, "listing": {**first["listing"], "node": name}} for name in names
        ]
        found = {}
        seconds = bench.seconds(lambda: found.update(controller.converge(reports, "planned", False)["hosts"]))
    bench.check(f"Planning the take-over of {HOSTS:,} Slurm nodes", seconds, bench.TIME)
    undrained = sum(one["status"] == "differs" and not one["disruptive"] for one in found.values())
    bench.report("  nodes taken over without a drain", undrained, exactly=HOSTS)
