"""What a run has yet to restore: the services that it stopped, and what each GPU had before a change.

A GPU stays on record until it is restored or has its layout.
"""

from __future__ import annotations

from typing import Any, Iterable, Mapping

from ..base.records import Record
from .parts import AMD, MIG, Parts
from .runs import Run


def _by_gpu(content: dict[str, Any]) -> dict[str, Any]:
    """Migrate version 1, which had a former layout for each participant, and the GPU of a selftest."""
    before: dict[str, Parts] = {}
    for name in ("mig", "settings", "amd"):
        for entry in content.get(name) or ():
            rest = {key: value for key, value in entry.items() if key != "gpus"}
            parts = {"mig": {MIG: rest}, "settings": rest, "amd": {AMD: rest.get("compute")}}[name]
            for address in entry["gpus"] if entry["gpus"] != "all" else ():
                before.setdefault(address, {}).update(parts)
    gpus = {}
    if tested := content.get("selftest"):
        parts = {MIG: {"enabled": tested["mig"], "instances": tested["instances"]}, **tested["settings"]}
        gpus[tested["gpu"]] = {"model": tested["model"], "run": None, "parts": parts, "written": None}
    return {"gpus": gpus, "before": before}


RECORD = Record("interrupted", version=2, migrations={1: _by_gpu})
SERVICES = Record("services", version=1)


def left_stopped() -> list[str]:
    """List the units that a run stopped and has not restored, in the order of stopping."""
    return (SERVICES.read() or {}).get("stopped", [])


def gpus() -> dict[str, dict[str, Any]]:
    """The entries by address: the `model`, the `parts` to restore, the `run`, and what it may have `written`."""
    return (RECORD.read() or {}).get("gpus", {})


def for_maintenance() -> dict[str, dict[str, Any]]:
    """The entries from before a maintenance. They outlast its failure, since the repair may empty the GPUs."""
    return {address: entry for address, entry in gpus().items() if entry.get("for_maintenance")}


def before_upgrade() -> dict[str, Parts]:
    """The parts from before a change that an earlier release left unfinished, by address."""
    return (RECORD.read() or {}).get("before", {})


def store(run: Run, entries: Mapping[str, dict[str, Any] | None], keep_before: bool = True) -> None:
    """Replace these GPUs' entries. None, or no parts, removes one."""
    found = RECORD.read() or {"gpus": {}}
    kept = {address: entry for address, entry in {**found["gpus"], **entries}.items() if entry and entry["parts"]}
    content = {"gpus": kept, **({"before": found["before"]} if keep_before and found.get("before") else {})}
    with run.record_write():
        if not any(content.values()):
            RECORD.remove()
        elif content != found:
            RECORD.write(content)


def drop(run: Run, parts: Mapping[str, Iterable[str]]) -> None:
    """Forget these parts, by address. They are restored, or are as they are wanted."""
    found = gpus()
    for address in parts.keys() & found.keys():
        for key in parts[address]:
            found[address]["parts"].pop(key, None)
    if found:
        store(run, found)
