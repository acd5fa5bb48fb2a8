"""Nodes, pods and hosts in the shape in which the API and the module give them."""

from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.node import Node
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.pod import Pod
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.settings import Settings
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.snapshot import Snapshot

PLUGIN_LABEL = "nvidia.com/gpu.deploy.device-plugin"
SMALL, LARGE = "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"
UUID = "GPU-5a1ce000-0000-4000-8000-000000000001"
GONE = UUID.replace("GPU", "MIG")


def node(name="gpu01", allocatable=None, capacity=None, labels=None, spec=None, ready="True", **metadata):
    amounts = {resource: str(count) for resource, count in (allocatable or {}).items()}
    status = {
        "allocatable": amounts,
        "capacity": {**amounts, **{resource: str(count) for resource, count in (capacity or {}).items()}},
        "conditions": [{"type": "Ready", "status": ready}],
        "nodeInfo": {"bootID": "boot"},
    }
    metadata = {"name": name, "resourceVersion": "1", "labels": {PLUGIN_LABEL: "true", **(labels or {})}, **metadata}
    return Node({"metadata": metadata, "spec": spec or {}, "status": status})


def pod(name, *containers, owner=None, status=None, created="2026-01-01T00:00:00Z", annotations=None, **spec):
    owners = [{"kind": owner, "controller": True}] if owner else []
    metadata = {"name": name, "namespace": "ml", "uid": name, "ownerReferences": owners, "creationTimestamp": created}
    metadata["annotations"] = annotations or {}
    spec = {"containers": list(containers) or [{"name": "main"}], **spec}
    return Pod({"metadata": metadata, "spec": spec, "status": status or {"phase": "Running"}})


def asking(limits, **requests):
    amounts = {resource: str(count) for resource, count in limits.items()}
    return {"name": "main", "resources": {"limits": amounts, "requests": {**amounts, **requests}}}


def plugin(*args, name="nvidia-device-plugin-ctr", tag="v0.20.0", **variables):
    container = {"name": name, "args": args, "env": [{"name": key, "value": value} for key, value in variables.items()]}
    container["image"] = f"registry.example:5000/nvidia/k8s-device-plugin:{tag}"
    return pod("plugin", {"name": "config-manager"}, container, owner="DaemonSet", nodeSelector={PLUGIN_LABEL: "true"})


def gpu(index, *profiles, enabled=None, is_excluded=False):
    """The devices' UUIDs are "0/0", "0/1" and so on."""
    enabled = bool(profiles) if enabled is None else enabled
    devices = [{"uuid": f"{index}/{at}", "profile": one} for at, one in enumerate(profiles if enabled else [None])]
    identity = {"index": index, "pci_address": f"pci{index}", "is_excluded": is_excluded}
    return {**identity, "mig": {"enabled": enabled}, "devices": devices}


def snapshot(gpus, registered, pods=None, config=None, **node_options):
    """By default the API has caught up with the kubelet. `config` is the text of the running plugin's file."""
    node_options.setdefault("allocatable", {resource: len(ids) for resource, ids in (registered or {}).items()})
    host = {"boot_id": "boot", "gpus": gpus, "registered": registered, "has_unread_gpus": False}
    host["pods_on_split_gpus"] = []
    host["plugins"] = {} if config is None else {"plugin": {"environment": {}, "config": config}}
    return Snapshot(Settings(), node(**node_options), [plugin(MIG_STRATEGY="mixed")] if pods is None else pods, host)
