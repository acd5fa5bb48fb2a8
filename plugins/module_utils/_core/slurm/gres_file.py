"""gres.conf: the lines that we own, those of the site, and which of them a node should have.

Slurm knows a running job's devices by their position in these lines. So a site's lines are taken over word for
word, and are replaced only once they no longer describe the node.
"""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from typing import Any, Iterable, Mapping, NamedTuple, Sequence

from ..base import slurm_conf as conf
from ..base.hostlists import expand

# Ends each line that we own. The number is the version of the format.
TAG = "# slicewise.gpu 1"
AS_FOUND = "# as found"

_EVERY_NODE = ""
# The vendor whose GPUs each kind of AutoDetect finds without NVML. `nvidia` is blind to slices.
_VENDOR_OF = {"nvidia": "nvidia", "rsmi": "amd", "amd": "amd"}

Listing = Mapping[str, Any]  # From `devices.listing`.


class NodeLines(NamedTuple):
    lines: list[str] | None  # None while the devices are yet to be made.
    changes_devices: bool  # Slurm would see other devices, or the same in another order.


class GresFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "gres.conf"
        self.text = conf.read(self.path) or ""
        rows = self.text.split("\n")
        self._own: dict[str, list[str]] = defaultdict(list)
        for row in rows:
            self._own[_owner(row)].append(row.strip())
        lines = conf.all_lines(self.path)
        self.autodetect = (conf.setting(lines, "AutoDetect") or "off").lower()
        self._site: dict[str, list[conf.Line]] = defaultdict(list)
        for line in lines:
            if line.kind in ("nodename", "name") and not (line.path == self.path and _owner(rows[line.number - 1])):
                for node in expand(line.get("NodeName") or "") or [_EVERY_NODE]:
                    self._site[node].append(line)

    def own(self, node: str) -> list[str]:
        return self._own.get(node, [])

    def site(self, node: str, *resources: str) -> list[conf.Line]:
        lines = [*self._site.get(_EVERY_NODE, ()), *self._site.get(node, ())]
        return sorted((line for line in lines if _resource(line) in resources), key=lambda line: line.number)

    def site_gpus(self, node: str) -> list[conf.Line]:
        """A global AutoDetect is none of these: a node's line overrides it."""
        return self.site(node, "gpu", "")

    def as_found(self, node: str) -> list[dict[str, str]]:
        """The keys of the site's lines for a node, before or after they were taken over."""
        if self.own(node):
            kept = "\n".join(row for row in self.own(node) if AS_FOUND in row)
            return [conf.overlay(line.pairs, {"NodeName": None}) for line in conf.parse(kept, self.path)]
        # Slurm ignores AutoDetect beside Name= in a line without NodeName=.
        found = [
            conf.overlay(line.pairs, {"NodeName" if line.kind == "nodename" else "AutoDetect": None})
            for line in self.site_gpus(node)
        ]
        return found or ([{"AutoDetect": self.autodetect}] if self.autodetect != "off" else [])

    def detection(self, found: Sequence[Mapping[str, str]]) -> str:
        return next(filter(None, (conf.lookup(keys, "AutoDetect") for keys in found)), self.autodetect).lower()

    def wanted(self, listing: Listing) -> NodeLines:
        node, found = listing["node"], self.as_found(listing["node"])
        if listing["lines"] is None:
            return NodeLines(None, True)
        if not (found and _describes(found, self.detection(found), listing)):
            return NodeLines(listing["lines"], _without_flags(listing["lines"]) != _without_flags(self.own(node)))
        if [owned(node, keys) for keys in found] == listing["lines"]:
            return NodeLines(listing["lines"], False)
        return NodeLines([owned(node, keys, AS_FOUND) for keys in found], False)

    def keys_lost(self, listing: Listing) -> list[str]:
        """What the site's lines say and the lines that replace them do not."""
        if not self.wanted(listing).changes_devices:
            return []
        written = {"autodetect", "name", "type", "file", "multiplefiles", "count"}
        written.update(key for key in ("cores", "links") if listing[key] and not listing["autodetect"])
        pairs = (pair for keys in self.as_found(listing["node"]) for pair in keys.items())
        return sorted({key for key, value in pairs if key.lower() not in written and not value.endswith("_gpu_env")})


def owned(node: str, keys: Mapping[str, str], *comments: str) -> str:
    return " ".join([conf.render({"NodeName": node, **keys}), *comments, TAG])


def with_lines(text: str, lines_of: Mapping[str, Sequence[str]]) -> str:
    """Put each node's lines in the place of its earlier ones. Every other byte stays."""
    found, waiting = text.split("\n"), dict(lines_of)
    if not found[-1]:
        found.pop()
    rows: list[str] = []
    for row in found:
        rows += waiting.pop(_owner(row), ()) if _owner(row) in lines_of else [row]
    return "".join(f"{row}\n" for row in [*rows, *(line for lines in waiting.values() for line in lines)])


def stated_devices(found: Iterable[Mapping[str, str]]) -> list[tuple[str, list[str]]]:
    """The type and the files of each device that these lines list."""
    stated = []
    for keys in map(conf.folded_keys, found):
        files = [[file] for file in expand(keys.get("file", ""))] or [expand(keys.get("multiplefiles", ""))]
        stated += [(keys.get("type", ""), group) for group in files if group]
    return stated


def is_same_device(stated: Sequence[str], files: Sequence[str]) -> bool:
    """Sites list a slice with or without its GPU's file and its compute instance's, and AMD GPUs with their card's."""
    key_file = files[1] if files[1:] else files[0]
    return key_file in stated and all(file in files for file in stated if file.startswith("/dev/nvidia"))


def _without_flags(lines: Sequence[str]) -> list[str]:
    """Which variables a job gets says nothing of the devices, so a change to that needs no drain."""
    return [re.sub(r" Flags=(?:\w+_gpu_env,?)+(?= )", "", line) for line in lines]


def _describes(found: Sequence[Mapping[str, str]], detection: str, listing: Listing) -> bool:
    unlisted = list(listing["devices"])
    if not unlisted:
        return False
    for name, files in stated_devices(found):
        # Slurm drops a line's type where slurm.conf gives none, and ignores its letter case.
        same = [
            one for one in unlisted if one["type"].lower() in ("", name.lower()) and is_same_device(files, one["files"])
        ]
        if not same:
            return False
        unlisted.remove(same[0])
    if detection == "off":
        keys = {key for one in found for key in conf.folded_keys(one)}
        is_missing = any(listing[key] and key not in keys for key in ("cores", "links"))
        return not unlisted and not is_missing and listing["mode"] != "autodetect"
    return all(_is_detected(device, detection, listing) for device in listing["devices"])


def _is_detected(device: Mapping[str, Any], detection: str, listing: Listing) -> bool:
    if detection in ("nvml", "full") and device["vendor"] == "nvidia":
        return bool(listing["autodetect"])
    return (
        listing["mode"] == "auto"
        and not listing["leaves_out"]
        and _VENDOR_OF.get("amd" if detection == "full" else detection) == device["vendor"]
        and not device["files"][1:]
        and device["type"].lower() in device["name"]
    )


def _resource(line: conf.Line) -> str | None:
    """A line that only sets a node's AutoDetect has the name ""."""
    name = line.get("Name")
    return name.lower() if name else "" if line.get("AutoDetect") else None


def _owner(row: str) -> str:
    is_own = row.startswith("NodeName=") and row.rstrip().endswith(TAG)
    return row.split()[0].partition("=")[2] if is_own else ""
