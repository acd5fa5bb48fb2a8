"""A Slurm cluster that somebody else has set up, from one of the configurations in sites/."""

import re
import shlex
from pathlib import Path

import yaml
from lab.commands import wait_until

SITES = Path(__file__).resolve().parents[1] / "sites"
PROGRAMS = {"bin": ("scontrol", "squeue", "sinfo", "sbatch", "srun", "sacctmgr"), "sbin": ("slurmd", "slurmctld")}
# What moves by itself, and the tracked types, which a take-over adds to.
PASSING = re.compile(r"\b(CPULoad|FreeMem|\w+Time(?<!MaxTime)(?<!DefaultTime)|(Cfg|Alloc)?TRES)=\S*")


class RunningSite:
    def __init__(self, lab, name, hosts=("head", "cpu1", "gpu1", "gpu2")):
        """`name` is a folder in sites/, or the full path of another."""
        self.lab, self.source = lab, SITES / name
        self.hosts = lab.renew(*hosts)
        self.head, self.limit = self.hosts[0], ",".join(hosts)
        self.gpu_nodes = [host for host in self.hosts if host.spec.get("gpus")]
        self.file = lab.folder / "gpu-adopted.yml"
        self.file.unlink(missing_ok=True)  # adopt would keep the hosts of the site before.
        self.environment, self.jobs = "", []
        for node in self.gpu_nodes:
            node.run("[ ! -d /opt/slurm-nvml-plugin ] || cp -r /opt/slurm-nvml-plugin/usr/lib /usr")

    def split(self):
        for node in self.gpu_nodes:
            node.simulator.seed(1, "3g@0", "3g@4")

    def configure(self, hosts=None, folder="/etc/slurm", **values):
        texts = {str(path.relative_to(self.source)): path.read_text() for path in self.source.rglob("*.conf")}
        texts["slurm.conf"] = (SITES / "common.conf").read_text() + texts["slurm.conf"]
        texts["cgroup.conf"] = "CgroupPlugin=disabled\n"
        for host in hosts or self.hosts:
            for name, text in texts.items():
                host.write(f"{folder}/{name}", text.format(**values))

    def move_to(self, prefix):
        """Leave no program on PATH, and no file in /etc/slurm."""
        self.environment = f"PATH={prefix}/bin:$PATH SLURM_CONF={prefix}/etc/slurm.conf"
        for kind, names in PROGRAMS.items():
            self.head.run(f"cd /usr/{kind} && install -Dt {prefix}/{kind} {' '.join(names)}")
        for host in self.hosts:
            host.run("rm " + " ".join(f"/usr/{kind}/{name}" for kind, names in PROGRAMS.items() for name in names))
            for daemon in PROGRAMS["sbin"]:
                start = f"{prefix}/sbin/{daemon} --systemd -f {prefix}/etc/slurm.conf"
                unit = f"[Unit]\nConditionPathExists=\n[Service]\nExecStart=\nExecStart={start}\n"
                host.write(f"/etc/systemd/system/{daemon}.service.d/prefix.conf", unit)
            host.run("systemctl daemon-reload")

    def start(self):
        self.head.run("systemctl enable --now slurmctld")
        nodes = [host for host in self.hosts if host.name != "head"]
        for host in nodes:
            host.run("systemctl enable --now slurmd")
        wait_until(lambda: list(self.states().values()) == ["idle"] * len(nodes), "the nodes to register")

    def slurm(self, command):
        return self.head.output(f"cd /tmp && runuser -u tester -- env {self.environment} {command}")

    def states(self):
        return dict(line.split() for line in self.slurm("sinfo --all -hN --format='%N %T'").splitlines())

    def submit(self, *requests):
        for request in requests:
            script = shlex.quote("printenv CUDA_VISIBLE_DEVICES >/tmp/given-$SLURM_JOB_ID; sleep 1h")
            self.jobs.append(self.slurm(f"sbatch --parsable --no-requeue --output=/dev/null {request} --wrap={script}"))
        wait_until(lambda: self.running() == self.jobs, "the jobs to start")

    def running(self):
        return self.slurm("squeue --all --noheader --states=RUNNING --sort=i --format=%i").split()

    def given(self, request):
        return self.slurm(f"timeout 60 srun {request} printenv CUDA_VISIBLE_DEVICES")

    def view(self, what="nodes"):
        return [line.split() for line in PASSING.sub("", self.slurm(f"scontrol --all show {what}")).splitlines()]

    def files(self):
        listing = "find /etc /shared /var/lib/slicewise -type f -printf '%p %T@\\n' 2>/dev/null | sort"
        return [host.output(listing) for host in self.hosts]

    def adopt(self, fails=False, **variables):
        variables = {"gpu_adopt_file": self.file, **variables}
        return self.lab.playbook("slicewise.gpu.adopt", limit=self.limit, variables=variables, fails=fails)

    def apply(self, *arguments, limit=None, fails=False, **variables):
        arguments = ("slicewise.gpu.apply", "-i", self.file, *arguments)
        variables = {"gpu_slurm_timeout": 0, **variables}
        return self.lab.playbook(*arguments, limit=limit or self.limit, variables=variables, fails=fails)

    def take_over(self, **variables):
        """Adopt and apply, see that Slurm and the GPUs notice nothing, and return the file's variables."""
        files, view = self.files(), [self.view(), self.view("partitions")]
        self.adopt(**variables)
        assert self.files() == files
        self.apply(**variables)
        wait_until(lambda: not any(state.endswith("*") for state in self.states().values()), "the nodes to answer")
        assert [self.view(), self.view("partitions")] == view
        assert self.running() == self.jobs
        assert "DRAIN" not in self.head.output("journalctl --unit=slurmctld --output=cat").upper()
        assert not any(node.simulator.journal() for node in self.gpu_nodes)
        assert all(host.active("slurmd") for host in self.hosts if host.name != "head")
        return yaml.safe_load(self.file.read_text())["gpu_adopted"]["vars"]

    def end_jobs_on(self, node):
        self.head.run(f"{self.environment} scancel --nodelist={node}")
        wait_until(lambda: self.states()[node] == "idle", "the jobs to end")
        self.jobs = self.running()
