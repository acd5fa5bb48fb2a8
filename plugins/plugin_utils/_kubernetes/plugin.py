"""NVIDIA's device plugin on a node: its pod, its settings, and the layouts that it can serve."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Collection, Mapping, Sequence

from .node import Node
from .pod import NVIDIA, Pod

_STRATEGY_LABEL = "nvidia.com/mig.strategy"
_DIVIDED = re.compile(r"\dc\.")


@dataclass(frozen=True)
class Plugin:
    pod: Pod
    container: Mapping[str, Any]

    @classmethod
    def among(cls, pods: Sequence[Pod]) -> Plugin | None:
        """Only its container tells it: the chart gives its other pods the same labels and image."""
        found = [cls(pod, container) for pod in pods for container in pod.containers if _is_plugin(container)]
        return min(found, key=lambda plugin: plugin.pod.is_leaving, default=None)

    def pause_label(self, labels: Collection[str]) -> str | None:
        return next((label for label in labels if self.pod.is_paused_by([label])), None)

    def setting(self, name: str) -> str | None:
        """An option wins over the environment, and that over the plugin's config file."""
        words = " ".join([*self.container.get("command", ()), *self.container.get("args", ())])
        option = re.search(rf"--?{name}[= ]([^\s$]+)", words)
        variable = name.upper().replace("-", "_")
        values = (one.get("value") for one in self.container.get("env", ()) if one["name"] == variable)
        return option[1] if option else next(values, None)

    def strategy(self, node: Node) -> str | None:
        """None if it is set where we may not read, and the node does not show it."""
        variables = self.container.get("env", ())
        is_referred = any(one["name"] == "MIG_STRATEGY" and "valueFrom" in one for one in variables)
        is_elsewhere = is_referred or "envFrom" in self.container or self.setting("config-file")
        return self.setting("mig-strategy") or (shown_strategy(node) if is_elsewhere else "none")


def shown_strategy(node: Node) -> str | None:
    has_slices = any(resource.startswith(f"{NVIDIA}mig-") for resource in node.devices(NVIDIA))
    return "mixed" if has_slices else node.labels.get(_STRATEGY_LABEL)


def unservable(strategy: str | None, gpus: Sequence[Mapping[str, Any]]) -> str | None:
    """Say why the plugin would exit on these GPUs, or would offer what no pod can use."""
    with_mig = [gpu for gpu in gpus if gpu["mig"]["enabled"]]
    profiles = sorted({device["profile"] for gpu in with_mig for device in gpu["devices"]})
    # A driver that lists its profiles only with MIG on leaves a coming GPU's slices open.
    empty = [gpu for gpu in with_mig if not gpu["devices"] and gpu["mig"].get("profiles", True)]
    mixed = "set its MIG strategy to mixed"
    if strategy == "none" and with_mig:
        return f"the strategy none offers no slices. Keep MIG off, or {mixed}"
    if strategy == "single" and profiles[1:]:
        return f"the strategy single takes one kind of slice, not {', '.join(profiles)}. Use one kind, or {mixed}"
    if strategy == "single" and 0 < len(with_mig) < len(gpus):
        return f"the strategy single needs MIG on all of a node's GPUs or on none. Partition all, or {mixed}"
    if strategy == "single" and empty:
        return f"the strategy single needs slices on every GPU that has MIG on. Give each some, or {mixed}"
    if strategy == "mixed" and (divided := [profile for profile in profiles if _DIVIDED.match(profile)]):
        return f"the strategy mixed cannot offer {', '.join(divided)}. Give each GPU instance one compute instance"
    return None


def _is_plugin(container: Mapping[str, Any]) -> bool:
    programs = [word.rpartition("/")[2] for word in container.get("command", ())[:1]]
    return (
        container["name"] in ("nvidia-device-plugin", "nvidia-device-plugin-ctr") or "nvidia-device-plugin" in programs
    )
