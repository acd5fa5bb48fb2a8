"""Reading a CDI spec, and comparing it with the live devices."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

from ..nvidia.devices import Device
from .cdi_document import Document, Entry, without_comments

UVM_NODE = "/dev/nvidia-uvm"  # CUDA needs it, and nvidia-smi does not.

_GPU_NODE = re.compile(r"/dev/nvidia(?:\d+|-caps/nvidia-cap\d+)")
_INDEX_OR_UUID = re.compile(r"\d+(?::\d+)?|(?:GPU|MIG)-.+")
_HOST_PATH = re.compile(r"""hostPath["']?:\s*["']?([^"'\s]+)""")


class Spec(NamedTuple):
    kind: str
    devices: dict[str, frozenset[str]]  # Each name's GPU and capability nodes.
    host_paths: frozenset[str]
    has_uvm: bool


def parse(text: str) -> Spec:
    """Text that is neither JSON nor YAML in block style has no kind."""
    document = Document(text)
    devices = {entry.name: gpu_nodes_of(entry) for entry in document.entries}
    has_uvm = re.search(rf"{UVM_NODE}(?!-)", text) is not None
    return Spec(document.kind, devices, frozenset(_HOST_PATH.findall(without_comments(text))), has_uvm)


def gpu_nodes_of(entry: Entry) -> frozenset[str]:
    return frozenset(filter(_GPU_NODE.fullmatch, entry.nodes))


def wrong_names(spec: Spec, live: Sequence[Device], parents: Sequence[Device]) -> list[str]:
    """List the names that would give a container nothing, or another device than they say."""
    # Up to 1.17 the toolkit lists a GPU in MIG mode too. Without its slices, that entry is from before the split.
    missing = {device.nodes[0] for device in unlisted(spec, live)}
    known = [*live, *(parent for parent in parents if parent.nodes[0] not in missing)]
    meanings = {name: frozenset(device.nodes) for device in known for name in (device.selector, device.uuid)}
    any_device = set(meanings.values())
    listed = [nodes for name, nodes in spec.devices.items() if name != "all"]
    listed = listed or [frozenset(device.nodes) for device in live]
    if listed:
        meanings["all"] = frozenset().union(*listed)

    def is_right(name: str, nodes: frozenset[str]) -> bool:
        if name in meanings or _INDEX_OR_UUID.fullmatch(name):
            return meanings.get(name) == nodes
        # A name of the site's choosing, such as mig0:1, for one device or several.
        return bool(nodes) and nodes == frozenset().union(*(device for device in any_device if device <= nodes))

    return [name for name, nodes in spec.devices.items() if not is_right(name, nodes)]


def unlisted(spec: Spec, live: Sequence[Device]) -> list[Device]:
    listed = [nodes for name, nodes in spec.devices.items() if name != "all"]
    return [device for device in live if frozenset(device.nodes) not in listed]
