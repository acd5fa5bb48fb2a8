"""The collection as an operator runs it on the test cluster, under the shipped RBAC."""

import json
from pathlib import Path

from kubernetes import watch

RBAC = Path(__file__).resolve().parents[3] / "kubernetes/rbac.yml"
PLUGIN_LABEL = "nvidia.com/gpu.deploy.device-plugin"
SMALL, LARGE, WHOLE = "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb", "nvidia.com/gpu"
SEVEN = [{"gpus": [0], "instances": {"1g": 7}}]
WITH_3G = [{"gpus": [0], "instances": {"3g": 1, "1g": 3}}]
OFFER_OF_SEVEN = {SMALL: 7, WHOLE: 1}
OFFER_WITH_3G = {SMALL: 3, LARGE: 1, WHOLE: 1}
ONE_CHANGE = ["open", "closed", "closed, paused", "closed", "open, without GPUs", "closed", "open"]


def _is_tainted(node):
    return any(taint["key"] == "slicewise.gpu/hold" for taint in node["spec"].get("taints", ()))


class Site:
    def __init__(self, lab, cluster):
        self.lab, self.cluster = lab, cluster
        cluster.apply(RBAC)
        self.kubeconfig = cluster.kubeconfig("slicewise", "slicewise")

    def start(self, playbook, hosts, environment=None, **variables):
        """`hosts` has each host's own variables. They all go in one batch."""
        inventory = self.lab.folder / "site.json"
        everywhere = {"gpu_kubernetes": True, "kubernetes_node_timeout": 60}
        inventory.write_text(json.dumps({"workers": {"hosts": hosts, "vars": everywhere}}))
        self._version = self.cluster.core.list_node().metadata.resource_version
        return self.lab.start_playbook(
            playbook if playbook.endswith(".yml") else f"slicewise.gpu.{playbook}",
            *("--inventory", inventory),
            limit=",".join(hosts),
            variables={"gpu_serial": 2, **variables},
            environment={"KUBECONFIG": str(self.kubeconfig)} if environment is None else environment,
        )

    def run(self, playbook, hosts, fails=False, **options):
        run = self.start(playbook, hosts, **options).wait()
        assert (run.returncode != 0) == fails, run.output
        return run

    def history(self, node):
        """The states that the API server has had of a node since the last playbook began, without repeats."""
        options = {"resource_version": self._version, "timeout_seconds": 1, "field_selector": f"metadata.name={node}"}
        states = ["open"]
        for event in watch.Watch().stream(self.cluster.core.list_node, **options):
            found = event["raw_object"]
            is_paused = "paused-by-slicewise" in found["metadata"]["labels"].values()
            offers = any(
                name.startswith("nvidia") and count != "0" for name, count in found["status"]["allocatable"].items()
            )
            state = "closed" if _is_tainted(found) else "open" if offers else "open, without GPUs"
            state += ", paused" if is_paused else ""
            states += [state] if state != states[-1] else []
        return states

    def is_closed(self, node):
        return _is_tainted(self.cluster.get("Node", node))

    def assert_released(self, node, offer, cordoned=False):
        marks = [*self.cluster.annotations(node), *self.cluster.labels(node), *self.cluster.labels(node).values()]
        assert [mark for mark in marks if "slicewise" in mark] == []
        assert (self.is_closed(node), self.cluster.unschedulable(node)) == (False, cordoned)
        assert self.cluster.allocatable(node) == offer

    def assert_untouched(self, *nodes):
        for node in nodes:
            assert self.history(node) == ["open"]
            assert self.lab[node].simulator.journal() == []

    def fill(self, node):
        """Put a pod on each of the seven slices. Returns their names by the slice's position."""
        names = [self.cluster.start_pod(f"{node}-{n}", {SMALL: 1}, node, wait=False) for n in range(7)]
        for name in names:
            self.cluster.wait_until_running(name)
        by_uuid = {self.cluster.devices(name)[0]: name for name in names}
        return [by_uuid[self.lab[node].simulator.uuid(0, start)] for start in range(7)]
