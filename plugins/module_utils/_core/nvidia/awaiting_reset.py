"""The GPUs that answer no reading while their mode is pending, as they were when it was requested."""

from __future__ import annotations

from typing import Any

from ..base.records import Record
from .model import Gpu

RECORD = Record("awaiting-reset", version=1, folder="/run/slicewise")  # The reboot that they need removes it.

_IDENTITY = ("uuid", "name", "pci_address", "pci_id", "pci_subsystem_id", "minor", "memory_mib", "keeps_mode")


def recall(index: int) -> Gpu | None:
    entry = _entries().get(str(index))
    return entry and Gpu(index=index, supported=True, pending=not entry["enabled"], **entry)


def remember(gpu: Gpu) -> None:
    RECORD.write({"gpus": {**_entries(), str(gpu.index): {key: getattr(gpu, key) for key in (*_IDENTITY, "enabled")}}})


def forget(index: int) -> None:
    entries = _entries()
    if entries.pop(str(index), None):
        RECORD.write({"gpus": entries})


def _entries() -> dict[str, Any]:
    return (RECORD.read() or {}).get("gpus", {})
