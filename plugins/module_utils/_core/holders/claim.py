"""What a holder was given, and which devices that means."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple, Sequence

from ..base.holder import Holder
from ..gpus.selection import pci_address

VENDORS = frozenset(("nvidia", "amd"))

_UUID = r"[0-9a-f][0-9a-f-]*"
_UUID_DIGITS = 32
# From this length on, the digits alone name one device, whichever prefix they were given.
_TELLING_DIGITS = 8


class Device(NamedTuple):
    """A GPU, a slice or a partition, by all the names that it goes by."""

    vendor: str
    gpu_index: int
    uuids: tuple[str | None, ...]
    nodes: tuple[str, ...] = ()  # All that a container needs to use it.
    is_offered: bool = True  # A GPU in MIG mode is not given to jobs itself.
    whole_model: str | None = None  # Set for a whole GPU.
    pci_address: str | None = None
    place: tuple[str, int | None, int | None] | None = None  # Of a slice: its GPU's UUID and its two ids.
    name: str | None = None  # The operator's.


class Uuid(NamedTuple):
    """A UUID as CUDA takes it: whole or cut short, or a slice's in the form of R450, MIG-GPU-uuid/GI/CI."""

    prefix: str
    digits: str
    ids: tuple[int, int] | None = None

    @classmethod
    def parse(cls, text: str) -> Uuid | None:
        old = re.fullmatch(rf"mig-(gpu)-({_UUID})/([0-9]{{1,3}})/([0-9]{{1,3}})", text.lower())
        match = old or re.fullmatch(rf"(gpu|mig)-({_UUID})", text.lower())
        if match is None or len(match[2].replace("-", "")) > _UUID_DIGITS:
            return None
        return cls(match[1], match[2].replace("-", ""), (int(old[3]), int(old[4])) if old else None)

    def names(self, device: Device) -> bool:
        if self.ids:
            return device.place is not None and device.place[1:] == self.ids and self._starts(device.place[0])
        return any(self._starts(uuid) for uuid in device.uuids if uuid)

    def _starts(self, uuid: str) -> bool:
        prefix, _dash, rest = uuid.lower().partition("-")
        is_of_kind = prefix == self.prefix or len(self.digits) >= _TELLING_DIGITS
        return is_of_kind and rest.replace("-", "").startswith(self.digits)


@dataclass(frozen=True)
class Claim:
    holder: Holder
    nodes: frozenset[str] = frozenset()
    uuids: tuple[Uuid, ...] = ()
    addresses: frozenset[str] = frozenset()
    name: str | None = None  # Of a slice, in lower case.
    all_of: frozenset[str] = frozenset()  # The vendors of whose devices it could have any.
    # Slurm's numbers for its GPUs, and the files that gres.conf lists for the node.
    positions: tuple[int, ...] = ()
    listed: tuple[str, ...] = ()

    def covers(self, device: Device, everywhere: Sequence[Device]) -> bool:
        """`everywhere` is every device of that vendor on the host."""
        if any(uuid.names(device) for uuid in self.uuids) or device.pci_address in self.addresses:
            return True
        if device.name and device.name.lower() == self.name:
            return True
        has_nodes = bool(device.nodes) and self.nodes.issuperset(device.nodes)
        return device.is_offered and (has_nodes or device.vendor in self.all_of or self._numbers(device, everywhere))

    def _numbers(self, device: Device, everywhere: Sequence[Device]) -> bool:
        """A position tells a GPU only among whole GPUs of one model that Slurm has all of."""
        if not self.positions:
            return False
        by_index = [one.nodes[0] for one in everywhere if one.whole_model and one.nodes]
        is_plain = (
            len({one.whole_model for one in everywhere}) == 1
            and [one.gpu_index for one in everywhere] == list(range(len(by_index)))
            and sorted(self.listed or by_index) == sorted(by_index)
            and max(self.positions) < len(by_index)
        )
        # Slurm counts as gres.conf does, by file name or as the driver does, depending on its release and set-up.
        orders = (self.listed or by_index, sorted(by_index, key=lambda node: (len(node), node)), by_index)
        return not is_plain or any(order[at] == device.nodes[0] for order in orders for at in self.positions)


def by_ids(holder: Holder, ids: Sequence[str], could_have: frozenset[str]) -> Claim:
    """Read UUIDs and PCI addresses. Any other id could mean any device of those vendors."""
    uuids, addresses = list(map(Uuid.parse, ids)), list(map(pci_address, ids))
    is_told = all(uuid or address for uuid, address in zip(uuids, addresses))
    return Claim(
        holder,
        uuids=tuple(filter(None, uuids)),
        addresses=frozenset(filter(None, addresses)),
        all_of=frozenset() if is_told else could_have,
    )
