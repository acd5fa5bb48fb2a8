"""How the CDI specs of NVIDIA devices follow a change."""

from __future__ import annotations

import re
import shutil
from dataclasses import replace
from typing import Iterable, Sequence

from ..base import systemd
from ..base.driver_root import has_node
from ..base.errors import DriverError
from ..base.host import host_path, read_text
from ..base.records import STATE_FOLDER
from ..nvidia.devices import Device, gpu_node_of, healthy_gpus, live_devices, missing_nodes, parents, slice_nodes
from ..nvidia.model import Gpu
from ..run import followers
from .cdi import gpu_specs, plan_cdi
from .cdi_document import Document, Entry, nodes_in, plain_entry
from .cdi_settings import Settings, spec_files
from .cdi_spec import parse, wrong_names
from .kept_specs import KeptSpec, KeptSpecs, is_in_use
from .named_spec import KIND, plan_named_spec
from .toolkit import generate

_STRATEGIES = {"index": r"\d+(?::\d+)?", "type-index": r"gpu\d+|mig\d+:\d+", "uuid": r"(?:GPU|MIG)-.+"}


def withdraw(gpus: Sequence[Gpu], restoring: bool = False) -> None:
    if _is_written_at_boot():
        followers.mark_lagging(followers.NVIDIA_CDI)
    if is_in_use(followers.NVIDIA_CDI):
        nodes = [f"/dev/nvidia{gpu.minor}" for gpu in gpus]
        KeptSpecs(followers.NVIDIA_CDI, _Nvidia()).withdraw(nodes, restoring)


def withdraw_dead_gpus() -> None:
    """Take the dead GPUs out of the specs at boot. They come back at the first boot at which they answer."""
    host = _Nvidia()
    listed = {gpu_node_of(node) for name in spec_files() for node in nodes_in(read_text(host_path(name)) or "")}
    dead = [node for node in listed if node and node not in host.places]
    KeptSpecs(followers.NVIDIA_CDI, host).withdraw(dead, restoring=True)


def renew() -> list[str]:
    """Bring the specs in line, and write those that are due and missing. Returns warnings."""
    is_lagging = followers.NVIDIA_CDI in followers.lagging()
    if not is_lagging and not followers.specs_record(followers.NVIDIA_CDI).path.exists():
        return []
    host = _Nvidia()
    warnings = KeptSpecs(followers.NVIDIA_CDI, host).renew()
    if is_lagging and shutil.which("nvidia-ctk"):
        # A boot that finds no slices leaves no spec.
        usual = plan_cdi(host.live, host.parents)
        if _is_written_at_boot() and not usual.target.exists():
            replace(usual, set_aside=[]).carry_out()
        named = plan_named_spec(host.live)
        if gpu_specs(Settings()) and not named.path.exists():
            named.carry_out()
    followers.mark_current(followers.NVIDIA_CDI)
    return warnings


def _is_written_at_boot() -> bool:
    return host_path(f"{STATE_FOLDER}/boot/containers.json").exists() or systemd.is_enabled(
        "nvidia-cdi-refresh.service"
    )


class _Nvidia:
    def __init__(self) -> None:
        gpus = healthy_gpus()[0]
        self.live, self.parents = live_devices(gpus), parents(gpus)
        self.places = dict(place for gpu in gpus for place in _places(gpu))
        self.generated = ""
        self.warnings: list[str] = []
        self._from_toolkit: list[Entry] | None = None

    def gpu_of(self, node: str) -> str | None:
        return gpu_node_of(node)

    def usual_names(self, document: Document) -> tuple[list[str], list[str]]:
        if document.kind == KIND:
            return [entry.name for entry in document.entries], []
        wrong = wrong_names(parse(document.text), self.live, self.parents)
        # In a spec of another kind, `0` need not mean GPU 0.
        if wrong and not document.kind.startswith(("nvidia.com/", Settings().kind)):
            return [], []
        usual = [entry for entry in document.entries if entry.name == "all" or _strategies([entry.name])]
        if len(usual) == 1 and len(document.entries) > 1 and usual[0].name == "all":
            return [], []
        outdated = {gpu_node_of(node) for one in usual if one.name in wrong and one.name != "all" for node in one.nodes}
        unlisted = {one.nodes[0] for one in self.live if not any(entry.nodes.issuperset(one.nodes) for entry in usual)}
        return [entry.name for entry in usual], sorted(unlisted - outdated)

    def usual_entries(self, document: Document, kept: KeptSpec) -> list[Entry]:
        if document.kind == KIND:
            return [self._entry(document, device.name, device.nodes) for device in self.live if device.name]
        old = {entry.name: entry for entry in document.entries if entry.name in kept.usual}
        every, strategies = old.pop("all", None), _strategies(old)

        def is_wanted(device: Device) -> bool:
            was_listed = any(device.named_by(strategy) in old for strategy in strategies)
            return device.nodes[0] in kept.followed and (was_listed or device.nodes[0] not in kept.left_out)

        # Up to toolkit 1.17 a spec lists a GPU beside its slices.
        lists_parents = {node for entry in old.values() for node in self._own(entry) if len(self._own(entry)) > 1}
        devices = [one for one in self.parents if one.selector in old and one.nodes[0] in lists_parents] + self.live
        wanted = {one.named_by(way): set(one.nodes) for one in filter(is_wanted, devices) for way in strategies}
        if every:
            others = {node for node in self._own(every) if gpu_node_of(node) not in kept.followed}
            wanted["all"] = others.union(*(device.nodes for device in filter(is_wanted, devices)))
        untouched = [one for one in old.values() if self._own(one).isdisjoint(kept.followed) and one.name not in wanted]
        return untouched + [self._entry(document, name, nodes) for name, nodes in wanted.items() if nodes]

    def _own(self, entry: Entry) -> set[str]:
        return set(filter(gpu_node_of, entry.nodes))

    def _entry(self, document: Document, name: str, nodes: Iterable[str]) -> Entry:
        """The author's own entry if it still holds, else the toolkit's, else one of the nodes alone."""
        wanted = set(nodes)
        old = [entry for entry in document.entries if entry.name == name and self._own(entry) == wanted]
        is_usable = old and all(map(has_node, wanted))
        new = [] if is_usable else [one.source for one in self._toolkit_entries() if self._own(one) == wanted]
        if old:
            return old[0]
        # The site may have told the toolkit of another place for the nodes.
        root = re.search(r"""hostPath["']?:\s*["']?(/[^"'\s]*)/dev/nvidia""", document.text)
        if new and not root and not isinstance(new[0], str):
            return Entry.of({**new[0], "name": name})
        return Entry.of(plain_entry(name, wanted, root[1] if root else ""))

    def _toolkit_entries(self) -> list[Entry]:
        """This also makes the nodes of new slices."""
        if self._from_toolkit is None:
            try:
                self.generated = generate("new.json", Settings().for_every_device)["new.json"].decode()
            except DriverError as error:
                if shutil.which("nvidia-ctk"):
                    self.warnings.append(f"The new entries of the CDI specs have only what CUDA needs. {error}")
            if missing := missing_nodes(self.live):
                self.warnings.append(f"Containers need {', '.join(missing)}, which `nvidia-smi -L` makes.")
            self._from_toolkit = Document(self.generated).entries
        return self._from_toolkit


def _strategies(names: Iterable[str]) -> list[str]:
    return [way for way, pattern in _STRATEGIES.items() if any(re.fullmatch(pattern, name) for name in names)]


def _places(gpu: Gpu) -> Iterable[tuple[str, str]]:
    yield f"/dev/nvidia{gpu.minor}", f"{gpu.pci_address}, MIG {'on' if gpu.enabled else 'off'}"
    for instance in gpu.instances:
        for compute in instance.compute:
            places = f"{instance.profile.name}@{instance.start}", f"{compute.slices}c@{compute.start}"
            yield from zip(slice_nodes(gpu.minor, instance.id, compute.id)[1:], places)
