"""What a host has for its jobs besides GPUs, and who hands it out."""

from __future__ import annotations

import re
from typing import Any

from ..base.host import host_path
from ..holders.schedulers import schedulers


def host_info() -> dict[str, Any]:
    """Return the result of `gpu_host_info`."""
    cpus = _find(r"^cpu[0-9]+ ", "/proc/stat")
    memory = [int(kib) // 1024 for kib in _find(r"^MemTotal: +([0-9]+) kB", "/proc/meminfo")]
    return {"changed": False, "cpus": len(cpus) or None, "memory_mib": sum(memory) or None, "schedulers": schedulers()}


def _find(pattern: str, name: str) -> list[str]:
    path = host_path(name)
    return re.findall(pattern, path.read_text(), re.MULTILINE) if path.exists() else []
