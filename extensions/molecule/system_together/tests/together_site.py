"""The node, its jobs, and the check that every view of its devices is the same."""

import json
import re
import shlex
from collections import Counter
from typing import NamedTuple

import yaml
from dcgmsim.engine import Engine
from gpusim import files
from lab.commands import wait_until

AMD_STATE = "/var/lib/amdgpu/var/lib/amdsim"
AMD_DEVICES = {"SPX": 1, "DPX": 2, "QPX": 4, "CPX": 8}
DEVICE_USERS = ["amd-metrics-exporter", "gpuagent", "nvidia-dcgm", "nvidia-dcgm-exporter", "docker"]
SERVICES = [*DEVICE_USERS, "slurmd"]
KEPT = "3g.40gb"
DRAINING = "sinfo --noheader --format=%T | grep -q draining"


class Layout(NamedTuple):
    slices: dict
    modes: list

    @property
    def variables(self):
        modes = [{"gpus": [index], "compute": mode} for index, mode in enumerate(self.modes)]
        return {"mig_layout": self.slices, "amd_partition_layout": modes}

    @property
    def gres(self):
        counts = Counter(self.slices or {"h100": 1})
        for mode in self.modes:
            counts[_amd_type(mode)] += AMD_DEVICES[mode]
        return dict(counts)


class Site:
    def __init__(self, lab):
        self.lab = lab
        self.head = lab["head"]
        self.node = lab["node1"]
        self.simulator = self.node.simulator
        self.jobs = []
        self.container = None

    def apply(self, layout, **options):
        return self.lab.playbook("slicewise.gpu.apply", limit="node1", variables=layout.variables, **options)

    def start_apply(self, layout):
        return self.lab.start_playbook("slicewise.gpu.apply", limit="node1", variables=layout.variables)

    def instances(self):
        return self.simulator.gpus()[0]["instances"]

    def uuids(self, profile):
        return {part["uuid"] for each in self.instances() if each["profile"] == profile for part in each["compute"]}

    def amd_gpus(self):
        return json.loads(self.node.read(f"{AMD_STATE}/state.json"))["gpus"]

    def amd_writes(self):
        return [tuple(json.loads(line)) for line in self.node.read(f"{AMD_STATE}/journal.jsonl").splitlines()]

    def forget_writes(self):
        self.simulator.clear_journal()
        self.node.run(f": >{AMD_STATE}/journal.jsonl")

    def amd_agent_stops(self):
        return len(self.node.journal("UNIT=gpuagent.service", "JOB_TYPE=stop", "JOB_RESULT=done"))

    def invocations(self, units=tuple(SERVICES)):
        """These differ once a service has been restarted."""
        return self.node.output(f"systemctl show --property=Id,InvocationID {' '.join(units)}")

    def boot_records(self):
        return self.node.output("tail /var/lib/slicewise/boot/*.json --lines=+1")

    def slurm(self, field):
        return self.head.output(f"sinfo --noheader --Node --Format={field}:500")

    def drains(self):
        """How often the controller has been told to drain the node."""
        return self.head.output("journalctl --sync; journalctl --unit=slurmctld --output=cat").count("set to DRAIN")

    def start_job(self, profile, until, then="true"):
        """Start a job on every slice of a profile."""
        command = shlex.join(["gpu-job", "--until", until, "--then", then])
        job = self.head.output(_sbatch(profile, len(self.uuids(profile)), command))
        wait_until(lambda: self.node.exists(f"/tmp/started-{job}"), "the job to start")
        self.jobs.append(job)
        return job

    def start_jobs_around_a_drain(self, profile, overtime=2):
        """Start a job that ends by itself in the drain. It queues another, which has to wait for the release."""
        successor = f"{_sbatch(KEPT, 1, 'gpu-job')} >/tmp/successor"
        self.start_job(profile, until=DRAINING, then=f"{successor} && sleep {overtime}")

    def job_state(self, job):
        return self.head.output(f"squeue --noheader --states=all --jobs={job} --format=%T")

    def start_container(self):
        """Give the slice that every layout keeps to a container, of which Slurm knows nothing."""
        (uuid,) = self.uuids(KEPT)
        options = f"--detach --network none --stop-timeout 0 --device nvidia.com/gpu={uuid}"
        self.node.run(f"docker run --name notebook {options} localhost/busybox sleep 1d")
        self.container = self._container()

    def end_container(self):
        self.node.run("docker rm --force notebook")
        self.container = None

    def check(self, layout):
        """The devices are the layout, everything that mirrors them agrees, and no job is lost."""
        assert Counter(each["profile"] for each in self.instances()) == layout.slices
        assert [(gpu["compute"], gpu["in_kfd"]) for gpu in self.amd_gpus()] == [(mode, True) for mode in layout.modes]
        assert self.node.active(*SERVICES) == SERVICES
        self._check_cdi()
        self._check_dcgm()
        assert self.head.output("sinfo --noheader --list-reasons") == ""
        self._check_jobs()
        self._check_slurm(layout)

    def _container(self):
        state = self.node.output("docker inspect --format '{{.State.Status}} {{.State.StartedAt}}' notebook")
        return state, self.uuids(KEPT)

    def _check_cdi(self):
        (gpu,) = self.simulator.gpus()
        parent = f"/dev/nvidia{gpu['minor']}"
        wanted = {} if gpu["current"] else {"0": {parent}, gpu["uuid"]: {parent}}
        for number, instance in enumerate(sorted(gpu["instances"], key=lambda each: each["id"])):
            (part,) = instance["compute"]
            first = files.gi_minor(gpu["minor"], instance["id"])
            nodes = {parent, files.capability_node(first), files.capability_node(first + 1 + part["id"])}
            wanted.update({f"0:{number}": nodes, part["uuid"]: nodes})
        devices = yaml.safe_load(self.node.read("/run/cdi/nvidia.yaml"))["devices"]
        listed = {each["name"]: {node["path"] for node in each["containerEdits"]["deviceNodes"]} for each in devices}
        assert listed == {**wanted, "all": set().union(*wanted.values())}

    def _check_dcgm(self):
        scrape = self.node.output("curl -fsS http://127.0.0.1:9400/metrics")
        series = re.findall(r"^DCGM_FI_PROF_GR_ENGINE_ACTIVE{(.*)}", scrape, re.MULTILINE)
        scraped = [re.findall(r'GPU_I_(?:PROFILE|ID)="(.*?)"', labels) for labels in series]
        assert sorted(scraped) == (sorted([each["profile"], str(each["id"])] for each in self.instances()) or [[]])
        places = {(0, each["start"]) for each in self.instances()} or {0}
        assert Engine(self.simulator).groups() == [("everything", places)]

    def _check_jobs(self):
        wait_until(lambda: not self.head.output("squeue --noheader"), "the queue to empty", timeout=60)
        jobs, self.jobs = self.jobs + self.node.output("cat /tmp/successor; rm -f /tmp/successor").split(), []
        assert [self.job_state(job) for job in jobs] == ["COMPLETED"] * len(jobs), self.node.output("tail /tmp/*.out")
        if self.container:
            assert self._container() == self.container

    def _check_slurm(self, layout):
        assert self.slurm("StateLong") == "idle"
        registered = {kind: int(count) for kind, count in re.findall(r"gpu:([^:]+):(\d+)", self.slurm("Gres"))}
        assert registered == layout.gres
        # The counts would be right with the UUIDs and files of earlier devices too.
        for profile, count in layout.slices.items():
            given = self.head.output(f"timeout 60 srun --gres=gpu:{profile}:{count} printenv CUDA_VISIBLE_DEVICES")
            assert set(given.split(",")) == self.uuids(profile)
        listed = re.findall(r"Type=(\S+) File=/dev/dri/renderD(\d+)", self.node.read("/etc/slurm/gres.conf"))
        assert sorted(listed) == sorted(
            (_amd_type(mode), str(128 + 8 * index + part))
            for index, mode in enumerate(layout.modes)
            for part in range(AMD_DEVICES[mode])
        )


def _amd_type(mode):
    return "mi300x" if mode == "SPX" else f"mi300x_{mode.lower()}"


def _sbatch(profile, count, command):
    return f"sbatch --parsable --no-requeue --chdir=/tmp --gres=gpu:{profile}:{count} --wrap={shlex.quote(command)}"
