"""The CDI spec in which each named slice is the device slicewise.gpu/slice=NAME."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from ..base.driver_root import has_node
from ..base.errors import DriverError
from ..base.host import host_path, read_text, write_atomically
from ..nvidia.devices import Device
from .cdi import lacks_files
from .cdi_document import Entry
from .cdi_settings import Settings
from .cdi_spec import UVM_NODE, gpu_nodes_of, parse
from .toolkit import generate

KIND = "slicewise.gpu/slice"
SPEC_FILE = "/run/cdi/slicewise.json"


@dataclass(frozen=True)
class NamedSpecChange:
    named: Sequence[Device]
    path: Path
    names_before: list[str]
    is_due: bool

    @property
    def actions(self) -> list[str]:
        return [f"{'write' if self.named else 'remove'} {self.path}"] if self.is_due else []

    def carry_out(self) -> None:
        if not self.is_due:
            return
        try:
            if self.named:
                write_atomically(self.path, self._text().encode())
        finally:
            # No spec is better than one whose name is now another slice.
            if not self.named or parse(read_text(self.path) or "").devices != _nodes_by_name(self.named):
                self.path.unlink(missing_ok=True)

    def _text(self) -> str:
        """NVIDIA's own spec under other names, so that a container gets the same libraries and hooks either way."""
        spec = json.loads(generate("names.json", Settings().for_every_device)["names.json"])
        entries = {gpu_nodes_of(Entry.of(entry)): entry for entry in spec["devices"] if entry["name"] != "all"}
        wanted = _nodes_by_name(self.named)
        if missing := [name for name, nodes in wanted.items() if nodes not in entries]:
            raise DriverError(f"nvidia-ctk made a CDI spec without the slices named {', '.join(missing)}.")
        devices = [{**entries[nodes], "name": name} for name, nodes in wanted.items()]
        # Older versions allow no digit at the start of a name.
        version = max(spec["cdiVersion"], "0.5.0", key=lambda text: tuple(map(int, text.split("."))))
        return json.dumps({**spec, "cdiVersion": version, "kind": KIND, "devices": devices}, indent=2) + "\n"


def plan_named_spec(live: Sequence[Device]) -> NamedSpecChange:
    named, path = [device for device in live if device.name], host_path(SPEC_FILE)
    spec = parse(read_text(path) or "")
    is_current = (
        spec.devices == _nodes_by_name(named)
        and spec.has_uvm
        and has_node(UVM_NODE)
        and not lacks_files(spec)
        and not Settings().are_newer_than(path)
    )
    return NamedSpecChange(named, path, list(spec.devices), not is_current if named else path.exists())


def _nodes_by_name(devices: Sequence[Device]) -> dict[str, frozenset[str]]:
    return {str(device.name): frozenset(device.nodes) for device in devices}
