"""The keys by which an entry of a layout, or of settings, chooses its NVIDIA GPUs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Mapping, Sequence

from ..base.errors import Invalid
from ..base.values import as_list, boolean, folded, shown, text_list
from ..gpus.exclusion import Exclusion
from ..gpus.selection import Selection, parse_selection
from .model import Gpu

FILTER_KEYS = ("gpus", "model", "pci_id", "optional")

_NVIDIA = 0x10DE


@dataclass(frozen=True)
class GpuFilter:
    selection: Selection = Selection()  # noqa: RUF009 - frozen
    models: tuple[str, ...] = ()
    pci_ids: tuple[tuple[int, int | None], ...] = ()
    optional: bool = False

    @classmethod
    def read(cls, keys: Mapping[str, Any]) -> GpuFilter:
        for key in ("model", "pci_id"):
            if key in keys and not text_list(keys[key]):
                raise Invalid(f"`{key}` is empty. Give a value, or leave the key out to match every GPU.")
        return cls(
            selection=parse_selection(keys.get("gpus", "all")),
            models=tuple(map(folded, as_list(keys.get("model", [])))),
            pci_ids=tuple(map(parse_pci_id, text_list(keys.get("pci_id")))),
            optional=boolean(keys.get("optional", False), "`optional`"),
        )

    def pick(self, gpus: Sequence[Gpu], excluded: Exclusion) -> list[Gpu]:
        return [gpu for gpu in excluded.in_service(self.selection, gpus, self.optional) if self.matches(gpu)]

    def matches(self, gpu: Gpu) -> bool:
        """Apply the `model` and `pci_id` filters."""
        by_name = not self.models or any(fnmatchcase(gpu.name.lower(), model) for model in self.models)
        for model in () if by_name else self.models:
            # The driver's names begin with a brand.
            if not model.startswith(("*", "?", "[")) and fnmatchcase(gpu.name.lower().partition(" ")[2], f"{model}*"):
                raise Invalid(
                    f"`model: {model}` is matched against the whole name, so it misses {gpu.label}. "
                    f'Write "*{model.rstrip("*")}*".'
                )
        by_id = not self.pci_ids or any(
            device == gpu.pci_id and subsystem in (None, gpu.pci_subsystem_id) for device, subsystem in self.pci_ids
        )
        return by_name and by_id


def parse_pci_id(value: Any) -> tuple[int, int | None]:
    """Read 0xDDDDVVVV with an optional :subsystem. YAML turns an unquoted one into the same number."""
    number = r"(0x[0-9a-f]{1,8}|[1-9][0-9]{0,9})"
    match = re.fullmatch(rf"{number}(?::{number})?", folded(value))
    if match is None:
        raise Invalid(f'{shown(value)} is not a PCI id. Write the device, then the vendor, as in "0x20B710DE".')
    pci_id, subsystem = int(match[1], 0), int(match[2], 0) if match[2] else None
    device, vendor = divmod(pci_id, 0x10000)
    if vendor != _NVIDIA or not 0 < device <= 0xFFFF:
        likely = vendor if device in (0, _NVIDIA) and vendor != _NVIDIA else 0x20B7
        raise Invalid(
            f"The PCI id 0x{pci_id:X} can match no NVIDIA GPU. "
            f'Write the device, then the vendor, as in "0x{likely:04X}{_NVIDIA:04X}".'
        )
    return pci_id, subsystem
