"""What tests do to the test cluster, and what they ask of it."""

import json

import cluster_objects as objects
from cluster_api import Api
from lab.commands import wait_until

NAMESPACE = "default"
FAULT = "/etc/plugin-stand-in/fault.json"
PATIENCE = 90


class Cluster(Api):
    def __init__(self, lab):
        super().__init__(lab)
        self.workers = [host for host in lab if "workers" in host.spec.get("groups", [])]
        self.apply(*(objects.manifest("v1", "Namespace", name) for name in (objects.OPERATOR, objects.CHART)))
        for namespace in (NAMESPACE, objects.OPERATOR, objects.CHART):
            _wait(lambda name=namespace: self.get("ServiceAccount", "default", name), f"the account of {namespace}")

    def reset(self, shape="operator", strategy="mixed", renew=False, layouts=None, **options):
        """Remove every pod and mark, give the GPUs their first layout, and deploy the plugin unless `shape` is None.

        With `renew` the workers are made anew, so their files and units go too.
        `layouts` replaces the first layout: {"node1": [["3g@0", "3g@4"], None]}, where None is MIG off.
        """
        self.route.restore()
        self.start_api()
        for kind in ("PodDisruptionBudget", "ResourceSlice", "ReplicaSet", "DaemonSet"):
            self._delete_all(kind)
        if renew:
            self._renew_workers()
        self._remove_pods()
        for host in self.workers:
            self.wait_until_ready(host.name)
            self._unmark(host.name)
            self.repair_plugin(host.name)
            _lay_out(host, (layouts or {}).get(host.name))
        if shape:
            self.deploy_plugin(shape, strategy, **options)

    def deploy_plugin(self, shape="operator", strategy="mixed", selector=None, config_file=False):
        """Replace NVIDIA's components, and wait until each worker's plugin offers its devices or has exited.

        `selector` is the site's in the shape chart-with-selector. `config_file` is for the chart's shapes.
        """
        assert shape in objects.SHAPES
        selector = selector or {objects.SITE_LABEL: "true"}
        for namespace in (objects.OPERATOR, objects.CHART):
            self._delete_all("DaemonSet", namespace)
        for namespace in (objects.OPERATOR, objects.CHART):
            self._remove_pods(namespace)
        for host in self.workers:
            self.wait_for_allocatable(host.name, {})
            stale = dict.fromkeys(name for name in self.labels(host.name) if name.startswith("nvidia.com/"))
            self.label(host.name, {**stale, **objects.node_labels(shape, strategy, selector)})
        deployed = objects.deployment(shape, strategy, selector, config_file)
        self.apply(*deployed)
        count = sum(one["kind"] == "DaemonSet" for one in deployed)
        for host in self.workers:
            _wait(lambda node=host.name: self._has_started(node, count), f"NVIDIA's pods on {host.name}")

    def break_plugin(self, node, profile, exits=False):
        """From its next reading on, the plugin leaves out slices of this profile, or exits if there is one."""
        self.lab[node].write(FAULT, json.dumps({"profile": profile, "exits": exits}))

    def repair_plugin(self, node):
        self.lab[node].run(f"rm -f {FAULT}")

    def add_mig_manager(self, node=None):
        """On one node or on all. It needs the node labels of the shape `operator`."""
        self.apply(objects.mig_manager(node))
        for name in [node] if node else [host.name for host in self.workers]:
            _wait(lambda name=name: "nvidia-mig-manager" in self.components(name), "the MIG manager")

    def add_resource_slice(self, node):
        self.apply(objects.resource_slice(node))

    def add_budget(self, name, min_available=1):
        """Protect the pods that start_pod(name) made."""
        spec = {"minAvailable": min_available, "selector": {"matchLabels": {"app": name}}}
        self.apply(objects.manifest("policy/v1", "PodDisruptionBudget", name, NAMESPACE, spec=spec))
        _wait(lambda: self.get("PodDisruptionBudget", name, NAMESPACE)["status"].get("observedGeneration"), name)

    def start_pod(self, name, limits=None, node=None, labels=None, owned=False, job=False, wait=True, **spec):
        """Start a pod with the label app=NAME, and return its name, which has a suffix if a ReplicaSet owns it.

        With `job` it runs a process on its first device. `spec` adds to the pod's spec, such as nodeSelector.
        """
        program = (["pod-job"], objects.DRIVER_PATHS) if job else ()
        spec = {**objects.pod_spec("main", *program, resources={"limits": limits or {}}), **spec}
        if node:
            spec["nodeSelector"] = {**spec.get("nodeSelector", {}), "kubernetes.io/hostname": node}
        labels = {"app": name, **(labels or {})}
        if owned:
            self.apply(objects.controller("ReplicaSet", name, NAMESPACE, labels, spec))
        else:
            self.apply(objects.manifest("v1", "Pod", name, NAMESPACE, labels, spec=spec))
        pod = _wait(lambda: self.pods(labels["app"]), f"a pod of {name}")[0] if owned else name
        if wait:
            self.wait_until_running(pod)
        return pod

    def pods(self, app):
        return [pod["metadata"]["name"] for pod in self.list("Pod", NAMESPACE, label_selector=f"app={app}")]

    def pod(self, name):
        return self.get("Pod", name, NAMESPACE)

    def phase(self, name):
        """None for a pod that is gone."""
        return (self.pod(name) or {}).get("status", {}).get("phase")

    def wait_until_running(self, name):
        _wait(lambda: self.phase(name) == "Running", f"the pod {name} to run")
        spec = self.pod(name)["spec"]
        if spec["containers"][0].get("command") == ["pod-job"]:
            simulator = self.lab[spec["nodeName"]].simulator
            _wait(lambda: any(self._runs(name, spec["nodeName"], job["pid"]) for job in simulator.jobs()), "its job")

    def devices(self, name):
        """The UUIDs that the pod's container found in NVIDIA_VISIBLE_DEVICES."""
        line = _wait(lambda: self._log(self.pod(name)), f"the log of {name}").splitlines()[0]
        return [uuid for uuid in line.partition("=")[2].split(",") if uuid]

    def container(self, name):
        """The id and the restart count."""
        status = self.pod(name)["status"]["containerStatuses"][0]
        return status["containerID"], status["restartCount"]

    def components(self, node):
        """NVIDIA's pods on a node, by the name of their DaemonSet."""
        pods = self.list("Pod", field_selector=f"spec.nodeName={node}")
        ours = [pod for pod in pods if pod["metadata"]["namespace"] in (objects.OPERATOR, objects.CHART)]
        return {pod["metadata"]["generateName"].rstrip("-"): pod for pod in ours}

    def labels(self, node):
        return self.get("Node", node)["metadata"]["labels"]

    def annotations(self, node):
        return self.get("Node", node)["metadata"].get("annotations", {})

    def unschedulable(self, node):
        return self.get("Node", node)["spec"].get("unschedulable", False)

    def allocatable(self, node):
        """The counts of NVIDIA's resources, without those that are 0."""
        counts = self.get("Node", node)["status"]["allocatable"]
        return {name: int(count) for name, count in counts.items() if name.startswith("nvidia.com/") and count != "0"}

    def label(self, node, labels):
        self.patch("Node", node, {"metadata": {"labels": labels}})

    def cordon(self, node, cordoned=True):
        """As kubectl does it, which writes nothing if the node is that way already."""
        if self.unschedulable(node) != cordoned:
            self.patch("Node", node, {"spec": {"unschedulable": cordoned}})

    def wait_for_allocatable(self, node, counts):
        _wait(lambda: self.allocatable(node) == counts, f"{node} to offer {counts}")

    def wait_until_ready(self, node):
        """Ready in its present boot, since the condition outlasts a quick reboot."""
        boot = self.lab[node].output("cat /proc/sys/kernel/random/boot_id")

        def ready():
            status = (self.get("Node", node) or {}).get("status", {})
            true = [condition["type"] for condition in status.get("conditions", []) if condition["status"] == "True"]
            return "Ready" in true and status["nodeInfo"]["bootID"] == boot

        _wait(ready, f"{node} to be ready")

    def _runs(self, name, node, pid):
        return self.pod(name)["metadata"]["uid"] in self.lab[node].run(f"cat /proc/{pid}/cgroup", check=False).stdout

    def _log(self, pod):
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        return self.core.read_namespaced_pod_log(name, namespace, container=pod["spec"]["containers"][-1]["name"])

    def _has_started(self, node, count):
        pods = self.components(node)
        if len(pods) < count or any(pod["status"]["phase"] != "Running" for pod in pods.values()):
            return False
        plugin = next(pod for name, pod in pods.items() if "device-plugin" in name)
        if any(one["restartCount"] or "running" not in one["state"] for one in plugin["status"]["containerStatuses"]):
            return True
        return f"Offering {json.dumps(self.allocatable(node), sort_keys=True)}" in self._log(plugin)

    def _delete_all(self, kind, namespace=None, **options):
        for found in self.list(kind, namespace):
            self.delete(kind, found["metadata"]["name"], found["metadata"].get("namespace"), **options)

    def _remove_pods(self, namespace=None, **options):
        # A controller that has just been deleted can still make one more.
        _wait(lambda: self._delete_all("Pod", namespace, **options) or not self.list("Pod", namespace), "pods to end")

    def _renew_workers(self):
        for host in self.workers:
            host.destroy()
            self.delete("Node", host.name)
        self._remove_pods(gracePeriodSeconds=0)
        self.lab.renew(*(host.name for host in self.workers))

    def _unmark(self, node):
        def foreign(marks):
            return dict.fromkeys(name for name in marks if not name.partition("/")[0].endswith("kubernetes.io"))

        marks = {"labels": foreign(self.labels(node)), "annotations": foreign(self.annotations(node))}
        self.patch("Node", node, {"metadata": marks, "spec": {"unschedulable": None, "taints": None}})


def _wait(condition, what):
    return wait_until(condition, what, PATIENCE)


def _lay_out(host, layouts):
    declared = [card.get("instances") if isinstance(card, dict) else None for card in host.spec["gpus"]]
    for index, instances in enumerate(layouts or declared):
        host.simulator.configure_gpu(index, reset="works")
        if instances is None:
            host.simulator.set_mode(index, False)
        else:
            host.simulator.seed(index, *instances)
    host.simulator.inject("none")
    host.simulator.clear_journal()
