"""The records from which the boot units restore the GPUs."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any, Mapping

from ..base.errors import GpuError
from ..base.host import host_path, run
from ..base.records import STATE_FOLDER, Record
from . import parts

_PROGRAM_SECONDS = 600


def _without_models(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 did not say which model each part was stored for."""
    return {**content, "models": {}}


MIG = Record("boot/mig", version=2, migrations={1: _without_models})
SETTINGS = Record("boot/settings", version=2, migrations={1: _without_models})
AMD = Record("boot/amd", version=1)
EXCLUDED = Record("excluded", version=1)


def last_arrival(record: Record) -> Record:
    """The arrival of a driver container for which that record's job has run."""
    return Record(f"arrival-{record.path.stem}", version=1, folder="/run/slicewise")


def excluded() -> list[str]:
    return (EXCLUDED.read() or {}).get("gpus", [])


def mig_addresses(stored: Mapping[str, Any] | None) -> list[str]:
    """The GPUs whose slices are in the content of `MIG`."""
    return [entry["gpus"][0] for entry in (stored or {}).get("layout", ())]


def stored_parts() -> set[tuple[str, str]]:
    """Each address and part that a boot restores. A record that cannot be read restores nothing."""
    found: set[tuple[str, str]] = set()
    with suppress(GpuError, OSError):
        found.update((address, parts.MIG) for address in mig_addresses(MIG.read()))
    with suppress(GpuError, OSError):
        found.update((address, parts.AMD) for address in (AMD.read() or {}).get("compute", ()))
    with suppress(GpuError, OSError):
        settings = (SETTINGS.read() or {}).get("settings", {})
        found.update((address, key) for address, values in settings.items() for key in values)
    return found


def run_boot_program(name: str) -> str | None:
    """Do now what that boot unit does, if the host has it. Returns the complaint of a program that fails."""
    program = host_path(f"{STATE_FOLDER}/boot/{name}.pyz")
    answer = run([sys.executable, "-I", str(program)], _PROGRAM_SECONDS) if program.exists() else None
    return answer.stderr.strip() or "It failed." if answer and answer.returncode else None
