"""What a run that changes nothing costs on 30 test hosts over SSH, with persistence on. Needs root."""

import copy
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from lab.lab import Lab

HOSTS = 30
MOST_PAIRS = 5  # A pair takes about as long as all the pairs of a one-host benchmark.
HOST = {"gpus": ["a100-80gb"] * 8, "vars": {"mig_layout": "all-1g.10gb"}}
PING = "- {hosts: all, gather_facts: false, tasks: [{ansible.builtin.ping: {}}]}\n"


def measure(bench):
    if os.geteuid() != 0:
        print("  Not measured: the test hosts need root.")
        return
    ping = bench.folder / "ping.yml"
    ping.write_text(PING)
    defaults = bench.folder / "ansible.cfg"  # In place of the settings that save the tests time.
    defaults.touch()
    with Lab(f"bench-{os.getpid()}", [{"name": f"node{number}", **HOST} for number in range(HOSTS)]) as lab:

        def play(playbook):
            run = lab.playbook(playbook, environment={"ANSIBLE_CONFIG": str(defaults)})
            if len(run.recap) != HOSTS or any(counts["changed"] for counts in run.recap.values()):
                raise RuntimeError(run.output)

        lab.playbook("slicewise.gpu.apply", variables={"gpu_serial": "100%"})
        if not all(host.exists("/etc/systemd/system/slicewise-mig.service") for host in lab):
            raise RuntimeError("The boot unit is missing, so persistence is not part of the figure.")

        before = [module_runs(host) for host in lab]
        play("slicewise.gpu.apply")
        most = max(module_runs(host) - count for host, count in zip(lab, before))
        bench.report("Module runs of apply on a converged host", most, exactly=1)

        shorter = copy.copy(bench)
        shorter.pairs = min(bench.pairs, MOST_PAIRS)
        ratio = shorter.ratio(lambda: play("slicewise.gpu.apply"), lambda: play(ping))
        bench.check(f"apply on {HOSTS} hosts", ratio, bench.RATIO)


def module_runs(host):
    """Every module runs through sudo, which logs it."""
    host.run("journalctl --sync")
    return sum("COMMAND=" in entry["MESSAGE"] for entry in host.journal("--identifier=sudo"))
