"""Reading a CDI spec, and judging it against the live devices."""

from __future__ import annotations

import json
import re
from typing import Any, Mapping, NamedTuple, Sequence

from ..nvidia.devices import Device

UVM_NODE = "/dev/nvidia-uvm"  # CUDA needs it, and nvidia-smi does not.

_GPU_NODE = re.compile(r"/dev/nvidia(?:\d+|-caps/nvidia-cap\d+)")
_INDEX_OR_UUID = re.compile(r"\d+(?::\d+)?|(?:GPU|MIG)-.+")
_YAML_FIELD = re.compile(r"(?P<indent> *(?:- +)?)(?P<key>\w+):(?: +['\"]?(?P<value>[^'\"\s]*))?")


class Spec(NamedTuple):
    kind: str
    devices: dict[str, frozenset[str]]  # Each name's GPU and capability nodes.
    host_paths: frozenset[str]
    has_uvm: bool


def parse(text: str) -> Spec:
    """Read JSON, or YAML in the block style that every release of nvidia-ctk writes. Other text has no kind."""
    if not text.lstrip().startswith("{"):
        return _parse_yaml(text)
    try:
        document = json.loads(text)
        devices = {entry["name"]: gpu_nodes_of(entry) for entry in document["devices"]}
        host_paths = frozenset(re.findall(r'"hostPath":\s*"([^"]+)"', text))
        return Spec(document["kind"], devices, host_paths, _has_uvm(text))
    except (ValueError, KeyError, TypeError, AttributeError):
        return Spec("", {}, frozenset(), False)


def gpu_nodes_of(entry: Mapping[str, Any]) -> frozenset[str]:
    return _gpu_nodes([node["path"] for node in entry["containerEdits"].get("deviceNodes") or ()])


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


def _parse_yaml(text: str) -> Spec:
    kind, section, entry_depth = "", "", 0
    names: list[str] = []
    paths: list[list[str]] = []
    host_paths = set()
    for field in filter(None, map(_YAML_FIELD.match, text.splitlines())):
        depth, key, value = len(field["indent"]), field["key"], field["value"] or ""
        if key == "hostPath":
            host_paths.add(value)
        if depth == 0:
            section = key
            kind = value if key == "kind" else kind
        elif section == "devices":
            entry_depth = entry_depth or depth
            if depth == entry_depth and "-" in field["indent"]:
                names.append("")
                paths.append([])
            if names and depth == entry_depth and key == "name":
                names[-1] = value
            elif paths and key == "path":
                paths[-1].append(value)
    return Spec(kind, dict(zip(names, map(_gpu_nodes, paths))), frozenset(host_paths), _has_uvm(text))


def _has_uvm(text: str) -> bool:
    return re.search(rf"{UVM_NODE}(?!-)", text) is not None


def _gpu_nodes(paths: list[str]) -> frozenset[str]:
    return frozenset(filter(_GPU_NODE.fullmatch, paths))
