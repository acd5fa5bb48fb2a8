"""The DaemonSets beside the device plugin: the operator's, feature discovery, and the exporter."""

from __future__ import annotations

from typing import Collection, Sequence

from .node import Node
from .pod import Pod

_OPERATOR = "nvidia.com/gpu.deploy."
DRIVER_LABEL, EXPORTER_LABEL = f"{_OPERATOR}driver", f"{_OPERATOR}dcgm-exporter"
_FEATURE, _FEATURES_TIME = "nvidia.com/gpu.count", "nvidia.com/gfd.timestamp"


def selecting_labels(pods: Sequence[Pod], pause_labels: Collection[str]) -> list[str]:
    """The operator's labels and the site's, where they select a pod that is there to stay."""
    pairs = ((pod, label) for pod in pods if not pod.is_leaving for label in pod.selector if pod.is_paused_by([label]))
    return sorted({label for _pod, label in pairs if label in pause_labels or label.startswith(_OPERATOR)})


def missing_daemons(node: Node, pods: Sequence[Pod]) -> list[str]:
    """The labels that selected a pod before our hold, and should again. Our taint keeps such a pod from being made."""
    before = node.hold.service if node.hold else None
    wanted = [label for label in (*before.daemons, before.label) if label] if before else []
    present = selecting_labels(pods, wanted)
    return [label for label in wanted if node.labels.get(label) == "true" and label not in present]


def has_features(node: Node) -> bool:
    return _FEATURE in node.labels


def awaited_features(node: Node, pods: Sequence[Pod]) -> str | None:
    """Up to 0.18, feature discovery takes its labels away as it stops, and they take a minute to come back."""
    discovery = next(
        (pod for pod in pods for one in pod.containers if one["name"].startswith("gpu-feature-disc")), None
    )
    if discovery is None or not (node.hold and node.hold.service.had_features):
        return None
    written = node.labels.get(_FEATURES_TIME, "")
    is_new = discovery.is_admitted and not (written.isdigit() and int(written) < discovery.started)
    return None if is_new and has_features(node) else f"{discovery} is {discovery.state}"


def unpaused_exporters(pods: Sequence[Pod], pause_labels: Collection[str]) -> list[Pod]:
    """Its own chart gives the DCGM exporter no node selector."""
    return [
        pod
        for pod in pods
        if any("dcgm-exporter" in one.get("image", "") for one in pod.containers) and not pod.is_paused_by(pause_labels)
    ]
