"""The devices that a node offers to pods, compared with those that the host has."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, Collection, Mapping

from .node import Node
from .pod import NVIDIA
from .resources import WHOLE, is_named_after, of_gpus, profile_of, unshared

# Drivers before 470 name a slice after its GPU and its two instances.
_UUID = re.compile(r"(?:GPU-|MIG-|MIG-GPU-)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:/\d+/\d+)?")


class Offer:
    """The API has only numbers. The kubelet has the UUIDs, and keeps them for a while after their plugin has gone."""

    def __init__(self, node: Node, host: Mapping[str, Any]) -> None:
        self._host = host
        self.allocatable = node.offered
        self._capacity = of_gpus(node.devices(NVIDIA, "capacity"))
        registered = host["registered"] or {}
        self._registered = {resource: len(ids) for resource, ids in of_gpus(registered).items() if ids}
        self._offered = {name: ids for name, ids in registered.items() if node.allocatable.get(name, "0") != "0"}
        self._resources = {uuid: name for name, ids in of_gpus(self._offered).items() for uuid in ids}
        self._ids = set(self._resources)
        self._profiles = {one["uuid"]: one["profile"] for gpu in host["gpus"] for one in gpu["devices"]}

    @property
    def foreign(self) -> str | None:
        """An example of a GPU that is offered as NVIDIA's plugin never would: by another id, or under another name."""
        for resource, ids in self._offered.items():
            for one in ids:
                is_uuid = one in self._profiles or _UUID.fullmatch(one)
                if not is_uuid if resource in self.allocatable else _UUID.search(one):
                    return f"{resource} with ids such as {one}"
        return None

    @property
    def misnamed(self) -> str | None:
        """An example of a slice that is offered under the name of another profile."""
        for uuid, resource in self._resources.items():
            if profile_of(resource) and uuid in self._profiles and not is_named_after(resource, self._profiles[uuid]):
                return f"a {self._profiles[uuid]} as {resource}"
        return None

    @property
    def unhealthy(self) -> list[int]:
        """The GPUs with a device that the kubelet counts and does not give out.

        A resource whose slices are all gone looks the same for five minutes, and has no such device.
        """
        if self._host["registered"] is None:
            return []
        short = [
            name
            for name, count in self._capacity.items()
            if count > min(self.allocatable.get(name, 0), self._registered.get(name, 0))
        ]
        is_single = not any(map(profile_of, self._capacity)) and WHOLE in map(unshared, short)
        missing = ((gpu, one) for gpu in self._host["gpus"] for one in gpu["devices"] if one["uuid"] not in self._ids)
        found = (
            gpu for gpu, one in missing if is_single or any(is_named_after(name, one["profile"]) for name in short)
        )
        return sorted({gpu["index"] for gpu in found})

    @property
    def replicas(self) -> dict[str, int]:
        """How many pods may share a slice, for the profiles that are time-sliced under their usual names."""
        counts = {profile_of(name): len(ids) // len(set(ids)) for name, ids in self._offered.items() if ids}
        return {profile: count for profile, count in counts.items() if profile and count > 1}

    @property
    def withheld(self) -> list[Mapping[str, Any]]:
        """The GPUs that the site hides from the plugin, or that it has found unhealthy."""
        return [gpu for gpu in self._in_service() if gpu["devices"] and self._ids.isdisjoint(_uuids(gpu))]

    @property
    def is_stale(self) -> bool:
        """The devices have changed since the plugin read them."""
        withheld = [gpu["pci_address"] for gpu in self.withheld]
        return bool(self.vanished or (self._missing(withheld) and not self.unhealthy))

    def mismatch(self, spared: Collection[str]) -> str | None:
        """Say how the offer differs from the devices. Those of the GPUs at the `spared` addresses may be missing."""
        if missing := self._missing(spared):
            return f"it offers {_counted(self.allocatable)}, which lacks {_counted(missing)}"
        if self.vanished:
            return self.vanished
        if self.allocatable and self.allocatable != self._registered:
            return f"it offers {_counted(self.allocatable)}, and its kubelet has {_counted(self._registered)}"
        return None

    def _missing(self, spared: Collection[str]) -> Counter[str]:
        devices = (one for gpu in self._in_service() if gpu["pci_address"] not in spared for one in gpu["devices"])
        return Counter(device["profile"] or "whole GPU" for device in devices if device["uuid"] not in self._ids)

    @property
    def vanished(self) -> str | None:
        gone = set() if self._host["has_unread_gpus"] else self._ids.difference(self._profiles)
        return f"it offers devices that no longer exist, such as {min(gone)}" if gone else None

    def _in_service(self) -> list[Mapping[str, Any]]:
        return [gpu for gpu in self._host["gpus"] if not gpu["is_excluded"]]


def _uuids(gpu: Mapping[str, Any]) -> list[str]:
    return [device["uuid"] for device in gpu["devices"]]


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} x {name}" for name, count in sorted(counts.items())) or "nothing"
