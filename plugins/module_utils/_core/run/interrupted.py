"""What each GPU had before a write, a reboot or a selftest. It stays here until that GPU is back or has its layout."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

from ..base.records import Record
from .parts import AMD, MIG, Parts
from .runs import Run


def _by_gpu(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had a layout for each participant, which is only a way back, and the GPU of a selftest."""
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


def gpus() -> dict[str, dict[str, Any]]:
    """By address: the `model`, the `parts` to put back, the `run`, and what it may have `written` since."""
    return (RECORD.read() or {}).get("gpus", {})


def before_upgrade() -> dict[str, Parts]:
    """The way back from a change that an earlier release did not see through, by address."""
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
    """These parts, by address, are back or are as they are wanted."""
    found = gpus()
    for address in parts.keys() & found.keys():
        for key in parts[address]:
            found[address]["parts"].pop(key, None)
    if found:
        store(run, found)
