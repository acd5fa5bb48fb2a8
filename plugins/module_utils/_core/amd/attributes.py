"""Reads of single sysfs attributes. Any one of them can fail or be empty, as on a GPU that sleeps or resets."""

from __future__ import annotations

from pathlib import Path

from ..base.host import host_path, read_text

PCI_DEVICES = "/sys/bus/pci/devices"


def pci_directory(pci_address: str) -> Path:
    return host_path(PCI_DEVICES) / pci_address


def text(path: Path) -> str | None:
    return read_text(path) or None


def number(path: Path, base: int = 10) -> int | None:
    try:
        return int(text(path) or "", base)
    except ValueError:
        return None


def words(path: Path) -> list[str]:
    """The items of a list such as "SPX, DPX, CPX"."""
    return (text(path) or "").replace(",", " ").split()


def format_uuid(unique_id: int | None) -> str | None:
    """A unique id as ROCm prints it and as ROCR_VISIBLE_DEVICES takes it."""
    return f"GPU-{unique_id:016x}" if unique_id else None
