"""Parsers of what dcgmi prints. Each refuses output that it does not know, so none returns an empty success."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, Iterator, NamedTuple

from ..base.errors import DriverError

GPU, GPU_INSTANCE, COMPUTE_INSTANCE = "GPU", "GPU_I", "GPU_CI"


class Entity(NamedTuple):
    """DCGM's name for a GPU, a slice or a switch. The id is DCGM's own, and no id of the driver."""

    kind: str
    id: int

    @property
    def label(self) -> str:
        return f"{self.kind} {self.id}"


class Place(NamedTuple):
    """Where an entity is, in the driver's terms."""

    gpu_uuid: str
    gpu_instance_id: int | None = None
    compute_instance_id: int | None = None


@dataclass(frozen=True)
class Group:
    id: int
    name: str
    members: tuple[Entity, ...]


@dataclass(frozen=True)
class Field:
    id: int
    name: str
    short_name: str


def unknown_form(command: str, text: str) -> DriverError:
    return DriverError(
        f"`dcgmi {command}` printed something that this release of slicewise.gpu cannot read: {text.strip()[:300]!r}. "
        "DCGM 3 and 4 are supported."
    )


def parse_version(text: str) -> str:
    match = re.search(r"version\s*:\s*(\d+(?:\.\d+)+)", text, re.IGNORECASE)
    if match is None:
        raise unknown_form("--version", text)
    return match[1]


def parse_gpus(text: str) -> dict[Place, Entity]:
    """Read `discovery -l`."""
    count = re.search(r"^(\d+) GPUs? found", text, re.MULTILINE)
    found = {}
    gpu_id = None
    for cells in _table_rows(text):
        if cells[0].isdigit():
            gpu_id = int(cells[0])
        uuid = re.fullmatch(r"Device UUID: (\S+)", cells[-1])
        if uuid and gpu_id is not None:
            found[Place(uuid[1])] = Entity(GPU, gpu_id)
    if count is None or int(count[1]) != len(found):
        raise unknown_form("discovery -l", text)
    return found


def parse_slices(text: str) -> dict[Place, Entity]:
    """Read `discovery -c`, which lists only the GPUs that have slices."""
    rows = list(_table_rows(text))
    if rows[:1] != [["Instance Hierarchy"]]:
        raise unknown_form("discovery -c", text)
    found = {}
    uuid = None
    for cells in rows[1:]:
        row = " | ".join(cells)
        gpu = re.fullmatch(r"GPU \d+ \| GPU (\S+) \(EntityID: \d+\)", row)
        part = re.fullmatch(r"-> C?I \d+/(\d+)(?:/(\d+))? \| \w+ Instance \(EntityID: (\d+)\)", row)
        if gpu:
            uuid = gpu[1]
        elif part is None or uuid is None:
            raise unknown_form("discovery -c", row)
        elif part[2] is None:
            found[Place(uuid, int(part[1]))] = Entity(GPU_INSTANCE, int(part[3]))
        else:
            found[Place(uuid, int(part[1]), int(part[2]))] = Entity(COMPUTE_INSTANCE, int(part[3]))
    return found


def parse_groups(text: str) -> list[Group]:
    """Read `group -l`."""
    rows = list(_table_rows(text, columns=2))
    ids, names, members = (
        [cells[-1] for cells in rows if cells[0] == f"-> {label}"] for label in ("Group ID", "Group Name", "Entities")
    )
    count = re.search(r"^\| (\d+) groups? found", text, re.MULTILINE)
    try:
        if count is None or {len(ids), len(names), len(members)} != {int(count[1])}:
            raise ValueError
        return [Group(int(number), name, _members(listed)) for number, name, listed in zip(ids, names, members)]
    except ValueError:
        raise unknown_form("group -l", text) from None


def parse_new_group_id(text: str) -> int:
    match = re.search(r"with a group ID of (\d+)\s*$", text)
    if match is None:
        raise unknown_form("group -c", text)
    return int(match[1])


def parse_profiling_fields(text: str) -> dict[int, str]:
    """Read `profile -l`."""
    rows = list(_table_rows(text))
    is_known = rows[:1] == [["Group.Subgroup", "Field ID", "Field Tag"]]
    if not is_known or not all(len(cells) == 3 and cells[1].isdigit() for cells in rows[1:]):
        raise unknown_form("profile -l", text)
    return dict(sorted((int(number), name) for _group, number, name in rows[1:]))


def parse_fields(text: str) -> list[Field]:
    """Read `dmon -l`."""
    rows = re.findall(r"^(\S+) +(.*?) *(\d+) *\r?$", text, re.MULTILINE)
    if "Long Name" not in text or not rows:
        raise unknown_form("dmon -l", text)
    return [Field(int(number), name, short_name) for name, short_name, number in rows]


def parse_samples(text: str, field_count: int) -> dict[Entity, list[list[float | None]]]:
    """Read `dmon`: each entity's rows in the order of time, each row in the order of the fields."""
    samples: dict[Entity, list[list[float | None]]] = {}
    for line in text.splitlines():
        words = line.split()
        if not words or words[0] in ("#Entity", "ID"):
            continue
        try:
            kind, number, *values = words
            if len(values) != field_count:
                raise ValueError
            entity = Entity(kind.replace("-", "_"), int(number))
            samples.setdefault(entity, []).append([_reading(value) for value in values])
        except ValueError:
            raise DriverError(
                f"`dcgmi dmon` printed {' '.join(words)[:200]!r} where {field_count} number(s) were expected. "
                "Only numeric fields of a GPU or a slice can be sampled, with DCGM 3 or 4."
            ) from None
    if not samples:
        raise unknown_form("dmon", text)
    return samples


def parse_health(text: str) -> tuple[str, list[dict[str, Any]]]:
    """Read `health -c -j`: the overall status and the incidents."""
    try:
        body = _document(text)["body"]
        status = body.pop("Overall Health")["value"].lower()
        incidents = [
            {
                "entity": Entity(kind, int(number)),
                "system": system,
                "status": error["value"].lower(),
                "message": " ".join(error.get("overflow", [])),
            }
            for kind, entities in body.items()
            for number, entity in entities["children"].items()
            for system, error in entity["children"]["Errors"]["children"].items()
        ]
        if status not in ("healthy", "warning", "failure"):
            raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError):
        raise unknown_form("health -c", text) from None
    return status, incidents


def parse_diagnostics(text: str) -> list[dict[str, Any]]:
    """Read `diag -j`: one result for each test and GPU. A result about the whole host has no entity."""
    try:
        document = _document(text)
        report = document.get("DCGM Diagnostic") or document["DCGM GPU Diagnostic"]
        if "runtime_error" in report:
            raise DriverError(f"DCGM could not run its diagnostics: {report['runtime_error']}")
        results = [
            _test_result(test["name"], result)
            for category in report["test_categories"]
            for test in category.get("tests", [])
            for result in _results_of(test)
        ]
        if not results or not {result["status"] for result in results} <= {"pass", "warn", "fail", "skip", "not run"}:
            raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError):
        raise unknown_form("diag", text) from None
    return results


def _results_of(test: dict[str, Any]) -> list[dict[str, Any]]:
    # DCGM 3 leaves a gap for a GPU that did not run the test. In 3.3.1 a test's further errors have no status.
    listed = [result for result in test.get("results", []) if result]
    results = [{"status": listed[0]["status"], **result} for result in listed]
    # DCGM 4 reports a failure or an error that belongs to no GPU in the test's summary alone.
    summary = test.get("test_summary")
    told = {word for result in results for word in (result["status"], *_messages(result))}
    if summary and not told.issuperset((summary["status"], *_messages(summary))):
        return [*results, summary]
    return results


def _test_result(name: str, result: dict[str, Any]) -> dict[str, Any]:
    # The key of DCGM 4, of 3.3, and of 3.0 to 3.2, where it holds one id despite its name.
    number = next((result[key] for key in ("entity_id", "gpu_id", "gpu_ids") if key in result), -1)
    return {
        "entity": None if int(number) < 0 else Entity(result.get("entity_group", GPU), int(number)),
        "name": name,
        "status": result["status"].lower(),
        "messages": _messages(result),
    }


def _messages(result: dict[str, Any]) -> list[str]:
    """Up to DCGM 3.2 there is one text. 3.3 names it `warnings` in its deployment tests, and leaves gaps."""
    warnings = result.get("warnings", [])
    if isinstance(warnings, str):
        return [warnings]
    return [entry.get("warning") or entry["warnings"] for entry in warnings if entry]


def _document(text: str) -> Any:
    """dcgmi prints its complaints to the same stream, before or after the JSON."""
    start = re.search(r"^\{", text, re.MULTILINE)
    return json.JSONDecoder().raw_decode(text, start.start() if start else 0)[0]


def _table_rows(text: str, columns: int = 0) -> Iterator[list[str]]:
    """Split the rows of a box into cells. With `columns`, the last cell may hold bars of its own."""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("|") and line.endswith("|"):
            yield [cell.strip() for cell in line[1:-1].split("|", columns - 1)]


def _members(text: str) -> tuple[Entity, ...]:
    pairs = [] if text == "None" else [item.split() for item in text.split(",")]
    return tuple(Entity(kind, int(number)) for kind, number in pairs)


def _reading(word: str) -> float | None:
    if word in ("N/A", "NAN", "INF") or re.fullmatch(r"-?[0-9.]+\.\.\.", word):  # Blank, or cut off by its column.
        return None
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", word):
        raise ValueError
    return float(word) if "." in word else int(word)
