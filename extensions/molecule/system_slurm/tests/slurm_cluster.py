"""The cluster of system_slurm, as its users and its administrator see it."""

import re
import shlex


class Cluster:
    def __init__(self, lab):
        self.lab = lab
        self.head = lab["head"]
        self.nodes = [lab["node1"], lab["node2"]]

    def as_user(self, command, **options):
        return self.lab["login"].run(f"cd /tmp && runuser -u tester -- sh -c {shlex.quote(command)}", **options)

    def srun(self, options, command="printenv CUDA_VISIBLE_DEVICES"):
        return self.as_user(f"timeout 120 srun {options} {command}").stdout.split()

    def sbatch(self, options, script):
        return self.as_user(f"sbatch --parsable {options} --wrap={shlex.quote(script)}").stdout.strip()

    def field(self, node, name):
        # Asked about one node, slurmctld answers with the allocation that it last worked out for all of them.
        rows = self.head.output(f"sinfo --noheader --Node --partition=all --Format=NodeList:20,{name}:500")
        return next(row[20:].strip() for row in rows.splitlines() if row.split()[0] == node)

    def state(self, node):
        return self.field(node, "StateLong").rstrip("*")

    def gres(self, node):
        return sorted(re.sub(r"\(.*?\)", "", self.field(node, "Gres")).split(","))

    def job_state(self, job):
        return self.head.output(f"squeue --noheader --states=all --jobs={job} --format=%T")

    def slurmd_start(self, node):
        return re.search(r"SlurmdStartTime=(\S+)", self.head.output(f"scontrol show node {node}"))[1]

    def controller_starts(self):
        return self.head.output("journalctl --unit=slurmctld --output=cat").count("started on cluster")

    def snapshot(self):
        """Everything that a run which changes nothing must leave as it is."""
        files = "find /etc/slurm /var/lib/slicewise -type f -printf '%p %T@\\n' | sort"
        slurmd = [self.field(node.name, "Reason") + node.unit("slurmd")["InvocationID"] for node in self.nodes]
        return (
            self.controller_starts(),
            slurmd,
            [host.output(files) for host in self.lab],
            [len(node.simulator.journal()) for node in self.nodes],
        )
