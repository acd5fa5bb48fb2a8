"""Which parts of which GPUs the boot units restore."""

from __future__ import annotations

from contextlib import suppress

from ..amd.boot_job import RECORD as AMD_RECORD
from ..base.errors import GpuError
from ..mig.boot_job import RECORD as MIG_RECORD
from ..settings.boot_job import RECORD as SETTINGS_RECORD
from .parts import AMD, MIG


def stored_parts() -> set[tuple[str, str]]:
    """Each is an address and a part. A record that cannot be read restores nothing."""
    found: set[tuple[str, str]] = set()
    with suppress(GpuError, OSError):
        found.update((entry["gpus"][0], MIG) for entry in (MIG_RECORD.read() or {}).get("layout", ()))
    with suppress(GpuError, OSError):
        found.update((address, AMD) for address in (AMD_RECORD.read() or {}).get("compute", ()))
    with suppress(GpuError, OSError):
        settings = (SETTINGS_RECORD.read() or {}).get("settings", {})
        found.update((address, key) for address, values in settings.items() for key in values)
    return found
