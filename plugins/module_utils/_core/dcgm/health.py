"""DCGM's passive health watches and its active diagnostics."""

from __future__ import annotations

from typing import Any, Sequence

from ..base.errors import DriverError
from ..base.holder import named
from ..nvidia.model import Gpu
from . import output
from .dcgmi import attempt, output_of, parsed, write
from .output import Entity

_ALL_GPUS = "0"
_ISOLATE = 205
_DIAGNOSTIC_SECONDS = {1: 900, 2: 1800, 3: 2 * 3600, 4: 6 * 3600}
_MIG_REFUSALS = ("MIG configuration is incompatible", "MIG mode enabled", "MIG is enabled")


def read_health() -> dict[str, Any]:
    answer = attempt("health", "-g", _ALL_GPUS, "-c", "-j")
    if "watches not enabled" in output_of(answer):
        return {"status": "unwatched", "incidents": []}
    status, incidents = parsed(output.parse_health, answer)
    return {"status": status, "incidents": _labelled(incidents)}


def watch_health() -> None:
    complaints = write("health", "-g", _ALL_GPUS, "-s", "a")
    if read_health()["status"] == "unwatched":
        raise DriverError(" ".join(complaints) or "DCGM reported success and did not set the health watches.")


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
    try:
        tests = _labelled(parsed(output.parse_diagnostics, answer))
    except DriverError:
        if any(refusal in answer.stdout + answer.stderr for refusal in _MIG_REFUSALS):
            return skipped(f"DCGM refused: {output_of(answer)}")
        raise
    return {**_outcome(tests, answer.returncode), "tests": tests}


def _outcome(tests: list[dict[str, Any]], exit_status: int) -> dict[str, Any]:
    """dcgmi exits with an error if any test recorded one, even a test that passed or was skipped."""
    statuses = {test["status"] for test in tests}
    if "fail" in statuses:
        return {"status": "fail", "reason": None}
    if exit_status == _ISOLATE:
        return {"status": "fail", "reason": "No test failed, but DCGM found an error for which to isolate the GPU."}
    if "warn" in statuses or any(test["messages"] for test in tests if test["status"] == "pass"):
        return {"status": "warn", "reason": None}
    if exit_status != 0:
        return {"status": "warn", "reason": f"No test failed, but dcgmi exited with status {exit_status}."}
    return {"status": "pass", "reason": None} if "pass" in statuses else skipped("DCGM skipped every test.")


def _labelled(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{**entry, "entity": entry["entity"] and entry["entity"].label} for entry in entries]
