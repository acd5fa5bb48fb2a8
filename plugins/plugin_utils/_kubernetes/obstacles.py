"""What keeps the collection from a node, each with its remedy."""

from __future__ import annotations

from typing import Collection, Iterator

from .pod import listed
from .settings import OPERATOR_LABELS
from .snapshot import Snapshot

_DRA_DRIVER = "gpu.nvidia.com"


def other_owners(snapshot: Snapshot, dra_drivers: Collection[str]) -> Iterator[str]:
    """These would undo any layout, so they count even if nothing is to change."""
    name = snapshot.node.name
    for pod in snapshot.pods:
        if pod.labels.get("app") == "nvidia-mig-manager":
            yield (
                f"NVIDIA's MIG manager ({pod}) owns the node {name}, and would undo the layout. Take it off the node "
                f"with `kubectl label node {name} nvidia.com/gpu.deploy.mig-manager=false --overwrite`, or install "
                "the GPU Operator with migManager.enabled=false."
            )
    if snapshot.other_plugin:
        yield (
            f"The node {name} belongs to a device plugin that is not NVIDIA's: it {snapshot.other_plugin}. Such a "
            "plugin may make slices itself, and what it offers cannot be checked. Leave the node out of the "
            "inventory, or set `gpu_kubernetes: false` and drain it in `gpu_before_change`."
        )
    variables = (variable for pod in snapshot.pods for one in pod.containers for variable in one.get("env", ()))
    gates = ",".join(variable.get("value", "") for variable in variables if variable["name"] == "FEATURE_GATES")
    if _DRA_DRIVER in dra_drivers or "dynamicmig=true" in gates.lower().replace(" ", ""):
        yield (
            f"NVIDIA's DRA driver hands out the GPUs of the node {name}. Its claims cannot be seen on the host, and "
            "with DynamicMIG it destroys slices that it did not make. Take the driver off this node, or leave the "
            "node to it."
        )


def obstacles_to_a_change(snapshot: Snapshot) -> Iterator[str]:
    node, plugin = snapshot.node, snapshot.plugin
    if not node.is_ready:
        yield f"The node {node.name} is not Ready, so its device plugin cannot be paused. Repair its kubelet."
    if plugin and not plugin.pause_label(snapshot.settings.pause_labels):
        yield (
            f"The device plugin {plugin.pod} cannot be paused, and would offer slices that are gone. Label the GPU "
            f"nodes {OPERATOR_LABELS[0]}=true and add that to the nodeSelector of its DaemonSet, or name a label "
            "that only it selects in `kubernetes_node_pause_labels`."
        )
    if not plugin and snapshot.offer.allocatable and not node.is_held:
        yield (
            f"The node {node.name} offers GPUs, and no pod of NVIDIA's device plugin runs on it, so there is nothing "
            "to pause. Run the plugin from the GPU Operator or from its chart, or try again if it is restarting."
        )
    if snapshot.offer.allocatable and snapshot.host["registered"] is None:
        yield "The kubelet's checkpoint is not in any known folder, so the pods' devices cannot be read."
    if plugin and plugin.setting("device-id-strategy") == "index":
        yield (
            f"The device plugin {plugin.pod} names devices by index, so after a change a restarted container could "
            "get another pod's slice. Set its deviceIDStrategy to uuid."
        )
    if plugin and plugin.pod.state == "Running" and not plugin.pod.is_leaving and (sick := snapshot.offer.unhealthy):
        yield (
            f"The device plugin has marked a device of GPU {', '.join(map(str, sick))} unhealthy, and a restart would "
            f"make it forget that. Look for the XID in its log. Once the GPU is sound, delete the pod {plugin.pod}."
        )
    paused = [pod for pod in snapshot.pods if pod.is_paused_by(snapshot.settings.pause_labels)]
    has_mps = any("mps-control-daemon" in one["name"] for pod in paused for one in pod.containers)
    if has_mps and (clients := [pod for pod in snapshot.pods if pod.asks_for_gpus]):
        yield f"Pausing the device plugin would stop MPS under {listed(clients)}. Move those pods away first."
    if node.devices("amd.com/", "capacity"):
        yield (
            f"The node {node.name} offers AMD GPUs, whose device plugin the collection does not pause. Set "
            "`gpu_kubernetes: false`, and drain it in `gpu_before_change`."
        )
