"""DCGM's passive health watches and its active diagnostics."""

from __future__ import annotations

from typing import Any, Sequence

from ..holders.holder import named
from ..mig.model import Gpu
from . import output
from .dcgmi import attempt, dcgmi, failure, said
from .output import Entity

_ALL_GPUS = "0"
_DIAGNOSTIC_SECONDS = {1: 900, 2: 1800, 3: 2 * 3600, 4: 6 * 3600}
_MIG_REFUSALS = ("MIG configuration is incompatible", "MIG mode enabled", "MIG is enabled")


def read_health() -> dict[str, Any]:
    answer = attempt("health", "-g", _ALL_GPUS, "-c", "-j")
    if "watches not enabled" in said(answer):
        return {"status": "unwatched", "incidents": []}
    if answer.returncode != 0:
        raise failure(answer)
    status, incidents = output.parse_health(answer.stdout)
    return {"status": status, "incidents": _labelled(incidents)}


def watch_health() -> None:
    dcgmi("health", "-g", _ALL_GPUS, "-s", "a")


def reason_to_skip(level: int, gpus: Sequence[Gpu], selected: Sequence[Gpu]) -> str | None:
    """DCGM refuses a host with any partitioned GPU, and from level 2 on its tests compete with jobs."""
    partitioned = [gpu.label for gpu in gpus if gpu.enabled]
    if partitioned:
        return f"DCGM cannot run diagnostics on a host with MIG on, as it is on {', '.join(partitioned)}."
    busy = [f"{gpu.label} is used by {named(gpu.all_holders)}" for gpu in selected if gpu.all_holders]
    if busy and level > 1:
        return f"Level {level} would disturb jobs: {'; '.join(busy)}."
    return None


def skipped(reason: str) -> dict[str, Any]:
    return {"status": "skipped", "reason": reason, "tests": []}


def diagnose(level: int, gpus: Sequence[Entity]) -> dict[str, Any]:
    gpu_ids = ",".join(str(entity.id) for entity in gpus)
    answer = attempt("diag", "-r", str(level), "-i", gpu_ids, "-j", timeout=_DIAGNOSTIC_SECONDS[level])
    if any(refusal in said(answer) for refusal in _MIG_REFUSALS):
        return skipped(f"DCGM refused: {said(answer)}")
    if answer.returncode != 0 and not answer.stdout.lstrip().startswith("{"):
        raise failure(answer)
    tests = output.parse_diagnostics(answer.stdout)
    statuses = {test["status"] for test in tests}
    if answer.returncode != 0 and statuses.isdisjoint(("fail", "warn")):
        raise failure(answer)
    for status in ("fail", "warn", "pass"):
        if status in statuses:
            return {"status": status, "reason": None, "tests": _labelled(tests)}
    return {**skipped("DCGM skipped every test."), "tests": _labelled(tests)}


def _labelled(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{**entry, "entity": entry["entity"] and entry["entity"].label} for entry in entries]
