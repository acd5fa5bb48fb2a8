"""The `gpus` option: which of a host's GPUs a request is about."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Protocol, Sequence, TypeVar

from ..base.errors import Invalid
from ..base.values import as_list, folded, name_list, shown, whole_number

MAX_INDEX = 1023
_UUID_LENGTHS = (16, 32)  # In digits: AMD's and NVIDIA's.


class Identified(Protocol):
    @property
    def index(self) -> int: ...

    @property
    def uuid(self) -> str | None: ...

    @property
    def pci_address(self) -> str: ...


AnyGpu = TypeVar("AnyGpu", bound=Identified)


@dataclass(frozen=True)
class Selection:
    names: tuple[str, ...] | None = None
    """Indexes, PCI addresses and UUIDs in their canonical spelling; None is every GPU."""

    @property
    def is_all(self) -> bool:
        return self.names is None

    def pick(self, gpus: Sequence[AnyGpu], optional: bool = False) -> list[AnyGpu]:
        """Return the selected GPUs in the host's order. A name that matches none is an error unless `optional`."""
        if self.names is None:
            return list(gpus)
        absent = set(self.names).difference(*map(names_of, gpus))
        if absent and not optional:
            missing = ", ".join(name for name in dict.fromkeys(self.names) if name in absent)
            present = ", ".join(f"{gpu.index} ({gpu.pci_address})" for gpu in gpus) or "none"
            raise Invalid(f"This host has no GPU {missing[:200]}. Its GPUs: {present}. Correct `gpus`.")
        return [gpu for gpu in gpus if not names_of(gpu).isdisjoint(self.names)]


def parse_selection(value: Any) -> Selection:
    items = [] if value is None else as_list(value)
    for item in items:
        if isinstance(item, float):
            raise Invalid(
                f"`gpus` holds the number {item}, which is how YAML reads a PCI address without quotes. "
                'Put it in quotes, as in "0000:07:00.0".'
            )
    words = name_list([re.sub(r"\s*-\s*", "-", folded(item)) for item in items])
    if not words:
        raise Invalid("`gpus` is empty. Give `all`, or indexes, UUIDs or PCI addresses.")
    if words == ["all"]:
        return Selection()
    return Selection(tuple(name for word in words for name in _expand(word)))


def pci_address(text: str) -> str | None:
    """Spell a PCI address as sysfs does; None if the text is not one."""
    match = re.fullmatch(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])", folded(text))
    return f"{int(match[1] or '0', 16):04x}:{match[2]}" if match else None


def _expand(word: str) -> list[str]:
    span = re.fullmatch(r"([0-9]{1,7})(?:-([0-9]{1,7}))?", word)
    if span:
        first = whole_number(span[1], "A GPU index", MAX_INDEX)
        last = whole_number(span[2] or first, f"The end of the GPU range {word}", MAX_INDEX, least=first)
        return [str(index) for index in range(first, last + 1)]
    address = pci_address(word)
    if address:
        return [address]
    if re.fullmatch(r"(gpu-|0x)?[0-9a-f][0-9a-f-]{7,}", word):
        if len(re.sub(r"^(gpu-|0x)|-", "", word)) not in _UUID_LENGTHS:
            raise Invalid(f"`gpus` holds {shown(word)}, which is cut short or too long. Give the whole UUID.")
        return [_uuid(word)]
    raise Invalid(
        f"`gpus` holds {shown(word)}, which names no GPU. "
        "Give `all` alone, or indexes (0, 0-3), GPU UUIDs or PCI addresses."
    )


def _uuid(text: str) -> str:
    return re.sub(r"^(gpu-|0x)?", "GPU-", text.lower())


def names_of(gpu: Identified) -> set[str]:
    uuids = (gpu.uuid or "", *getattr(gpu, "other_uuids", ()))  # ROCm may know an AMD GPU by a second one.
    return {str(gpu.index), gpu.pci_address, *map(_uuid, uuids)}
