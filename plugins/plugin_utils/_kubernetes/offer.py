"""The devices that a node offers to pods, compared with those that the host has."""

from __future__ import annotations

from collections import Counter
from typing import Any, Collection, Mapping

from .node import Node
from .pod import NVIDIA


class Offer:
    """The API has only numbers. The kubelet has the UUIDs, and keeps them for a while after their plugin has gone."""

    def __init__(self, node: Node, host: Mapping[str, Any]) -> None:
        self._host = host
        self.allocatable = _of_gpus(node.devices(NVIDIA))
        self._has_unhealthy = _of_gpus(node.devices(NVIDIA, "capacity")) != self.allocatable
        registered = _of_gpus(host["registered"] or {})
        self._registered = {resource: len(ids) for resource, ids in registered.items() if ids}
        self._ids = {uuid for resource in self.allocatable for uuid in registered.get(resource, ())}

    @property
    def withheld(self) -> list[Mapping[str, Any]]:
        """The GPUs that the site hides from the plugin, or that it has found unhealthy."""
        return [gpu for gpu in self._in_service() if gpu["devices"] and self._ids.isdisjoint(_uuids(gpu))]

    @property
    def is_stale(self) -> bool:
        """The devices have changed since the plugin read them."""
        withheld = [gpu["pci_address"] for gpu in self.withheld]
        return bool(self._vanished() or (self._missing(withheld) and not self._has_unhealthy))

    def mismatch(self, spared: Collection[str]) -> str | None:
        """Say how the offer differs from the devices. Those of the GPUs at the `spared` addresses may be missing."""
        if missing := self._missing(spared):
            return f"it offers {_counted(self.allocatable)}, which lacks {_counted(missing)}"
        if vanished := self._vanished():
            return f"it offers devices that no longer exist, such as {min(vanished)}"
        if self.allocatable and self.allocatable != self._registered:
            return f"it offers {_counted(self.allocatable)}, and its kubelet has {_counted(self._registered)}"
        return None

    def _missing(self, spared: Collection[str]) -> Counter[str]:
        devices = (one for gpu in self._in_service() if gpu["pci_address"] not in spared for one in gpu["devices"])
        return Counter(device["profile"] or "whole GPU" for device in devices if device["uuid"] not in self._ids)

    def _vanished(self) -> set[str]:
        return set() if self._host["has_unread_gpus"] else self._ids.difference(*map(_uuids, self._host["gpus"]))

    def _in_service(self) -> list[Mapping[str, Any]]:
        return [gpu for gpu in self._host["gpus"] if not gpu["is_excluded"]]


def _of_gpus(resources: Mapping[str, Any]) -> dict[str, Any]:
    """NVIDIA's network cards have resources under its name too."""
    ours = (f"{NVIDIA}gpu", f"{NVIDIA}gpu.shared")
    return {name: value for name, value in resources.items() if name in ours or name.startswith(f"{NVIDIA}mig-")}


def _uuids(gpu: Mapping[str, Any]) -> list[str]:
    return [device["uuid"] for device in gpu["devices"]]


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} x {name}" for name, count in sorted(counts.items())) or "nothing"
