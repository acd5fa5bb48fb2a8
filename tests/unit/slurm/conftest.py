"""The steps of the slurm_gres role, on one simulated host that is both node and controller."""

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import controller, drains, node
from slurmsim import SITE, Slurm

SHIPPED = {"digest": "", "program": ""}


class Site:
    """Calls the steps in the role's order."""

    def __init__(self, host, slurm, run_module):
        self.host, self.slurm, self._run_module = host, slurm, run_module
        self.options = {"settings": {}, "cluster": {}, "partitions": None, "groups": [], "shared_config": False}
        self.configure()
        self.confine("yes")
        slurm.put("proc/driver/nvidia-caps/mig-minors", host.mig_minors())
        slurm.put("plugins/gpu_nvml.so", "")
        self.make_device_files()

    def make_device_files(self):
        for path, _major, _minor in self.host.device_nodes():
            self.slurm.put(path.lstrip("/"), "")

    def configure(self, lines=""):
        self.slurm.put("etc/slurm/slurm.conf", f"{SITE}PluginDir=/plugins\n{lines}\nTaskPlugin=task/cgroup\n")

    def confine(self, answer):
        self.slurm.put("etc/slurm/cgroup.conf", f"ConstrainDevices={answer}\n")

    def request(self, name="n1", **options):
        merged = {"changing": False, "planned_gpus": None, "rollout": {}, **self.options, **options}
        cluster = {"controller": "head", **merged["cluster"]}
        return {**merged, "cluster": cluster, "name": name, "host": name, "shipped": SHIPPED}

    def report(self, name="n1", **options):
        return node.plan(self.request(name, **options), False)["report"]

    def plan(self, name="n1", **options):
        return controller.converge([self.report(name, **options)], "planned", False)["hosts"][name]

    def coming(self, layout):
        """The options of a plan that knows of a layout yet to be made."""
        found = self._run_module(self.host, "mig_plan", layout=layout, persist=False, describe=True)
        return {"changing": True, "planned_gpus": found["planned_gpus"]}

    def rehearse(self):
        return controller.converge([self.report()], "planned", True)

    def publish(self, *names, **options):
        return controller.converge([self.report(name, **options) for name in names or ["n1"]], "published", False)

    def apply(self, name="n1", **options):
        plan = self.plan(name, **options)
        assert plan["status"] == "differs", plan
        if plan["disruptive"]:
            if plan["known"]:
                drains.empty(name, "ours", None, 0, False)
            node.stop(self.request(name), False)
        result = self.publish(name, **options)
        assert result["hosts"][name]["status"] in ("differs", "converged"), result
        node.start(self.request(name, include_text=result["include_text"], **options), False)
        drains.release(name, None, None, 0, False)
        assert self.plan(name, **options)["status"] == "converged"
        return plan

    def lines(self, file="slicewise.conf"):
        return [line for line in self.slurm.read(file).splitlines() if not line.startswith("#")]

    def files(self):
        return {
            path: path.read_bytes()
            for top in ("etc", "var")
            for path in (self.slurm.root / top).rglob("*.*")
            if path.is_file()
        }

    def refusal(self, **options):
        """The summary of a plan that must be invalid and change nothing."""
        before = self.files()
        plan = self.plan(**options)
        assert (plan["status"], self.files(), self.slurm.changes) == ("invalid", before, [])
        return plan["summary"]


@pytest.fixture
def make_site(make_host, enter_host, monkeypatch, run_module):
    def make(*models):
        host = enter_host(make_host(*models))
        monkeypatch.setattr(node.socket, "gethostname", lambda: "n1.example.org")
        return Site(host, Slurm(host.root, monkeypatch), run_module)

    return make


@pytest.fixture
def site(make_site):
    made = make_site("a100-80gb", "a100-80gb")
    made.host.seed(1, "1g@0", "3g@4")
    return made
