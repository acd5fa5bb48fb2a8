"""Product names. Only some server boards carry their own, so the rest come from id files or AMD's tools."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator, Sequence

from ..base.errors import GpuError
from ..base.host import host_path, run
from . import attributes

# libdrm's list tells apart the products that share a device id. The driver package brings a newer copy.
AMDGPU_IDS = ("/opt/amdgpu/share/libdrm/amdgpu.ids", "/usr/share/libdrm/amdgpu.ids")
PCI_IDS = ("/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids")
ROCM_PROGRAMS = "/opt/rocm/bin"  # Often not on the PATH, least of all under sudo.
TOOL_TIMEOUT = 20

_NO_NAME = re.compile(r"(n/a.*|unknown|0x[0-9a-f]+|(amd )?radeon graphics)?", re.IGNORECASE)


def product_names(pci_addresses: Sequence[str]) -> dict[str, str | None]:
    names = {address: _name_in_files(address) for address in pci_addresses}
    for tool in (_amd_smi_names, _rocm_smi_names):
        if all(names.values()):
            break
        for address, name in tool():
            address = str(address).lower()
            if address in names and not names[address]:
                names[address] = _usable(name)
    return names


def _usable(name: Any) -> str | None:
    """Tools and lists put placeholders and bare ids where they have no name."""
    return name.strip() if isinstance(name, str) and not _NO_NAME.fullmatch(name.strip()) else None


def _name_in_files(pci_address: str) -> str | None:
    directory = attributes.pci_directory(pci_address)
    name = _usable(attributes.text(directory / "product_name"))
    device, revision = attributes.number(directory / "device", 16), attributes.number(directory / "revision", 16)
    if name or device is None:
        return name
    product = rf"^{device:04x},\s*{revision or 0:02x},\s*(.+)$"
    chip = rf"^1002 .*\n(?:[\t#].*\n)*?\t{device:04x} +(.+)$"
    return _usable(_search(AMDGPU_IDS, product)) or _search(PCI_IDS, chip)


def _search(files: Sequence[str], pattern: str) -> str | None:
    for file in files:
        match = re.search(pattern, attributes.text(host_path(file)) or "", re.IGNORECASE | re.MULTILINE)
        if match:
            return match.group(1).strip()
    return None


def _amd_smi_names() -> Iterator[tuple[Any, Any]]:
    document = _ask("amd-smi", "static", "--asic", "--bus", "--board", "--json")
    gpus = _field(document, "gpu_data") or document  # A bare list before ROCm 7.
    for gpu in gpus if isinstance(gpus, list) else []:
        yield _field(gpu, "bus", "bdf"), _field(gpu, "board", "product_name")
        yield _field(gpu, "bus", "bdf"), _field(gpu, "asic", "market_name")


def _rocm_smi_names() -> Iterator[tuple[Any, Any]]:
    document = _ask("rocm-smi", "--showproductname", "--showbus", "--json")
    for card in document.values() if isinstance(document, dict) else []:
        for key in ("Card Series", "Card series", "Device Name"):
            yield _field(card, "PCI Bus"), _field(card, key)


def _field(value: Any, *keys: str) -> Any:
    """Any section may be the text "N/A" in place of a mapping."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _ask(program: str, *arguments: str) -> Any:
    """A tool's JSON, or None. Its exit status means nothing, and text may come before the document."""
    in_rocm = host_path(ROCM_PROGRAMS) / program
    try:
        output = run([str(in_rocm) if in_rocm.exists() else program, *arguments], timeout=TOOL_TIMEOUT).stdout
    except (GpuError, OSError):
        return None
    for start in re.finditer(r"^[\[{]", output, re.MULTILINE):
        try:
            return json.JSONDecoder().raw_decode(output, start.start())[0]
        except ValueError:
            continue
    return None
