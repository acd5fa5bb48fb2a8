"""Manifests for the test cluster. NVIDIA's components have the names, labels and selectors of the real ones."""

import json

IMAGE = "localhost/lab:1"
OPERATOR = "gpu-operator"
CHART = "nvidia-device-plugin"
DEPLOY = "nvidia.com/gpu.deploy."
SITE_LABEL = "example.com/device-plugin"
SHAPES = ("operator", "chart", "chart-with-selector")
OPERANDS = (
    *("driver", "container-toolkit", "device-plugin", "gpu-feature-discovery", "dcgm", "dcgm-exporter"),
    *("node-status-exporter", "operator-validator", "client", "mig-manager"),
)
DRIVER_PATHS = ["/usr", "/var/lib/gpusim"]
DEVICE_PATHS = ["/dev/nvidiactl", "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia-caps"]
PLUGIN_PATHS = [*DRIVER_PATHS, *DEVICE_PATHS, "/var/lib/kubelet/device-plugins", "/etc/plugin-stand-in"]


def manifest(version, kind, name, namespace=None, labels=None, **body):
    metadata = {"name": name, "labels": labels or {}, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **body}


def pod_spec(name, command=None, paths=(), **container):
    """One container, which idles unless it has a command. `paths` are mounted from the host."""
    mounts = [{"name": f"host{number}", "mountPath": path} for number, path in enumerate(paths)]
    return {
        "hostNetwork": True,
        # The simulator knows a holder by its pid on the host.
        "hostPID": bool(paths),
        "terminationGracePeriodSeconds": 5,
        "containers": [{"name": name, "image": IMAGE, "command": command, "volumeMounts": mounts, **container}],
        "volumes": [{"name": mount["name"], "hostPath": {"path": mount["mountPath"]}} for mount in mounts],
    }


def controller(kind, name, namespace, labels, spec):
    template = {"metadata": {"labels": labels}, "spec": spec}
    return manifest(
        "apps/v1", kind, name, namespace, labels, spec={"selector": {"matchLabels": labels}, "template": template}
    )


def node_labels(shape, strategy, selector):
    """What node feature discovery, the operator, GPU feature discovery and the site put on a worker."""
    labels = {"feature.node.kubernetes.io/pci-10de.present": "true"}
    if shape == "chart-with-selector":
        labels.update(selector)
    if shape == "operator":
        labels.update({DEPLOY + name: "true" for name in OPERANDS})
        labels.update({"nvidia.com/gpu.present": "true", "nvidia.com/mig.capable": "true"})
        if strategy != "none":
            labels["nvidia.com/mig.strategy"] = strategy
    return labels


def deployment(shape, strategy, selector, config_file):
    """The objects that bring the device plugin in one of SHAPES."""
    if shape == "operator":
        return _operator(strategy)
    return _chart(strategy, selector if shape == "chart-with-selector" else {}, config_file)


def mig_manager(node):
    spec = pod_spec("nvidia-mig-manager")
    spec["nodeSelector"] = {"kubernetes.io/hostname": node} if node else {}
    return operand("nvidia-mig-manager", "mig-manager", spec)


def resource_slice(node):
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": "gpu.nvidia.com", "nodeName": node, "pool": pool, "devices": [{"name": "gpu-0"}]}
    return manifest("resource.k8s.io/v1", "ResourceSlice", f"{node}-gpu.nvidia.com", spec=spec)


def _variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def _daemon_set(name, namespace, labels, spec):
    toleration = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
    spec = {**spec, "tolerations": [toleration], "priorityClassName": "system-node-critical"}
    return controller("DaemonSet", name, namespace, labels, spec)


def operand(name, label, spec, labels=None):
    selector = {**spec.get("nodeSelector", {}), DEPLOY + label: "true"}
    return _daemon_set(name, OPERATOR, {"app": name, **(labels or {})}, {**spec, "nodeSelector": selector})


def _operator(strategy):
    variables = _variables(MIG_STRATEGY=strategy, PASS_DEVICE_SPECS="true", NVIDIA_VISIBLE_DEVICES="all")
    plugin = pod_spec("nvidia-device-plugin", ["nvidia-device-plugin"], PLUGIN_PATHS, env=variables)
    discovery = pod_spec("gpu-feature-discovery", env=_variables(MIG_STRATEGY=strategy))
    holder = ["gpu-client", "dcgm-exporter", "--instances"]
    exporter = pod_spec("nvidia-dcgm-exporter", holder, [*DRIVER_PATHS, *DEVICE_PATHS])
    return [
        operand("nvidia-device-plugin-daemonset", "device-plugin", plugin),
        operand(
            "gpu-feature-discovery", "gpu-feature-discovery", discovery, {"app.kubernetes.io/part-of": "nvidia-gpu"}
        ),
        operand("nvidia-dcgm-exporter", "dcgm-exporter", exporter),
    ]


def _chart(strategy, selector, config_file):
    setting = {"CONFIG_FILE": "/config/config.yaml"} if config_file else {"MIG_STRATEGY": strategy}
    # By default the chart sets no strategy at all.
    variables = _variables(**({} if setting == {"MIG_STRATEGY": "none"} else setting), NVIDIA_VISIBLE_DEVICES="all")
    spec = pod_spec("nvidia-device-plugin-ctr", ["nvidia-device-plugin"], PLUGIN_PATHS, env=variables)
    has_gpu = {"key": "feature.node.kubernetes.io/pci-10de.present", "operator": "In", "values": ["true"]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [has_gpu]}]}
    spec["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    spec["nodeSelector"] = selector
    configs = [_use_config_map(spec, strategy)] if config_file else []
    labels = {"app.kubernetes.io/name": "nvidia-device-plugin", "app.kubernetes.io/instance": "nvdp"}
    return [*configs, _daemon_set("nvdp-nvidia-device-plugin", CHART, labels, spec)]


def _use_config_map(spec, strategy):
    """Give the pod the chart's sidecar, which comes first and here only idles. Returns the ConfigMap."""
    name = "nvdp-nvidia-device-plugin-configs"
    spec["containers"][0]["volumeMounts"].append(
        {"name": "available-configs", "mountPath": "/config/config.yaml", "subPath": "default"}
    )
    spec["volumes"].append({"name": "available-configs", "configMap": {"name": name}})
    variables = _variables(NODE_LABEL="nvidia.com/device-plugin.config", DEFAULT_CONFIG="default")
    spec["containers"].insert(0, {"name": "nvidia-device-plugin-sidecar", "image": IMAGE, "env": variables})
    config = json.dumps({"version": "v1", "flags": {"migStrategy": strategy}})
    return manifest("v1", "ConfigMap", name, CHART, data={"default": config})
