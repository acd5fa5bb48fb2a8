"""NVIDIA's device plugin on a node: its pod, its settings, and the layouts that it can serve."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Collection, Mapping, Sequence

import yaml

from .node import Node
from .pod import NVIDIA, Pod
from .resources import profile_of

_STRATEGY_LABEL = "nvidia.com/mig.strategy"
_DIVIDED = re.compile(r"\dc\.")
_CONTAINERS = ("nvidia-device-plugin", "nvidia-device-plugin-ctr")  # The operator's, and the chart's.
_PLACES_IN_CONFIG = {
    "mig-strategy": ("flags", "migStrategy"),
    "device-id-strategy": ("flags", "plugin", "deviceIDStrategy"),
}
_NAMES_SUFFIXES_SINCE = (0, 20)
SUFFIXED = "*gb[+-]*"  # The profiles such as 1g.10gb+me.
SUFFIX_REMEDY = "Upgrade the device plugin to 0.20, which the GPU Operator has since 26.7"


@dataclass(frozen=True)
class Plugin:
    pod: Pod
    container: Mapping[str, Any]
    process: Mapping[str, Any] | None = None  # Its `environment` and `config`, if the host has found it running.

    @classmethod
    def among(cls, pods: Sequence[Pod], processes: Mapping[str, Any]) -> Plugin | None:
        """Only its container tells it: the chart gives its other pods the same labels and image."""
        found = [cls(pod, one, processes.get(pod.uid)) for pod in pods for one in pod.containers if _is_plugin(one)]
        return min(found, key=lambda plugin: (plugin.is_nvidias, plugin.pod.is_leaving), default=None)

    @property
    def is_nvidias(self) -> bool:
        """Forks such as HAMi's have kept the program's name."""
        return self.container["name"] in _CONTAINERS or "k8s-device-plugin" in self.container.get("image", "")

    @property
    def is_privileged(self) -> bool:
        return bool(self.container.get("securityContext", {}).get("privileged"))

    @property
    def drops_suffixes(self) -> bool:
        """Whether it would offer a 1g.10gb+me as mig-1g.10gb. An image that is named by its digest does not tell."""
        tag = re.search(r":v?(\d+)\.(\d+)\.\d+[^/]*$", self.container.get("image", ""))
        return tag is not None and (int(tag[1]), int(tag[2])) < _NAMES_SUFFIXES_SINCE

    def pause_label(self, labels: Collection[str]) -> str | None:
        return next((label for label in labels if self.pod.is_paused_by([label])), None)

    def setting(self, name: str) -> str | None:
        """An option wins over the environment, and that over the plugin's config file."""
        words = " ".join([*self.container.get("command", ()), *self.container.get("args", ())])
        option = re.search(rf"--?{name}[= ]([^\s$]+)", words)
        environment = {one["name"]: one.get("value") for one in self.container.get("env", ())}
        environment.update(self.process["environment"] if self.process else {})
        configured = self._configured(*_PLACES_IN_CONFIG[name]) if name in _PLACES_IN_CONFIG else None
        return option[1] if option else environment.get(name.upper().replace("-", "_")) or configured

    def strategy(self, node: Node) -> str | None:
        """None if the plugin does not run, its pod does not tell, and the node does not show it."""
        variables = self.container.get("env", ())
        is_referred = any(one["name"] == "MIG_STRATEGY" and "valueFrom" in one for one in variables)
        is_elsewhere = is_referred or "envFrom" in self.container or self.setting("config-file")
        return self.setting("mig-strategy") or (shown_strategy(node) if is_elsewhere and not self.process else "none")

    def time_sliced(self) -> dict[str, int]:
        """How many pods its config lets share a slice, by profile."""
        with suppress(LookupError, TypeError, AttributeError, ValueError):  # The plugin would not start on that.
            entries = self._configured("sharing", "timeSlicing", "resources") or ()
            counts = {profile_of(NVIDIA + one["name"].rpartition("/")[2]): int(one["replicas"]) for one in entries}
            return {profile: count for profile, count in counts.items() if profile}
        return {}

    @property
    def renames_shared(self) -> bool:
        return self._configured("sharing", "timeSlicing", "renameByDefault") is True

    def _configured(self, *keys: str) -> Any:
        found = self._config
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found

    @cached_property
    def _config(self) -> Any:
        with suppress(yaml.YAMLError):
            return yaml.safe_load(self.process["config"] or "") if self.process else None
        return None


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
    return container["name"] in _CONTAINERS or "nvidia-device-plugin" in programs
