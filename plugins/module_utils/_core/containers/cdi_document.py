"""Replacing the device entries of a CDI spec, and keeping the rest as its author wrote it."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any, Iterable, Mapping, NamedTuple, Sequence

_NODE = re.compile(r"/dev/[\w/-]+")
_YAML_DEVICES = re.compile(r"^devices:[ \t\r]*(?:#.*)?\n((?:(?:[ #\r].*|-(?!--).*|)\n)*)", re.MULTILINE)
_YAML_KEY = re.compile(r"""^( *)(\w+): *['"]?([^'"\s]*)""", re.MULTILINE)
_VERSION = re.compile(r"""(cdiVersion["']?:\s*["']?)(\d+\.\d+\.\d+)""")


class Entry(NamedTuple):
    name: str
    nodes: frozenset[str]
    source: str | Mapping[str, Any]  # The lines of a YAML file, or the entry's data.

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Entry:
        return cls(str(data["name"]), nodes_in(json.dumps(data)), data)


class Document:
    """`rest` is all that is not an entry. Text that is neither JSON nor block YAML has no entries."""

    def __init__(self, text: str) -> None:
        self.text, self.rest, self.kind = text, text, ""
        self.entries: list[Entry] = []
        self._data: dict[str, Any] | None = None
        self._head = self._tail = self._indent = ""
        if not text.lstrip().startswith("{"):
            self._split_yaml(text if text.endswith("\n") else f"{text}\n")
            return
        with suppress(ValueError, LookupError, TypeError):
            data = json.loads(text)
            self.kind, self.entries = str(data["kind"]), [Entry.of(one) for one in data["devices"]]
            self._data, self.rest = data, json.dumps({**data, "devices": []})

    def with_entries(self, entries: Sequence[Entry]) -> str | None:
        """The spec with these entries, or None, since engines reject a spec that has none."""
        if not entries:
            return None
        if len(entries) == len(self.entries) and all(entry in self.entries for entry in entries):
            return self.text
        if self._data is not None:
            return json.dumps({**self._data, "devices": [entry.source for entry in entries]}, indent=2) + "\n"
        parts = (
            source if isinstance(source, str) else "".join(f"{self._indent}{row}\n" for row in _yaml_rows([source]))
            for _name, _nodes, source in entries
        )
        return self._head + "".join(parts) + self._tail

    def _split_yaml(self, text: str) -> None:
        self.kind = next((value for indent, key, value in _YAML_KEY.findall(text) if indent + key == "kind"), "")
        section = _YAML_DEVICES.search(text)
        first = section and re.search(r"^( *)-\s", section[1], re.MULTILINE)
        if not section or not first:
            return
        self._indent = first[1]
        before, *parts = re.split(rf"^(?={self._indent}-\s)", section[1], flags=re.MULTILINE)
        self._head, self._tail = text[: section.start(1)] + before, text[section.end(1) :]
        self.rest = self._head + self._tail
        self.entries = [Entry(_name_in(one), nodes_in(one), one) for one in parts]


def plain_entry(name: str, nodes: Iterable[str], root: str = "") -> dict[str, Any]:
    """An entry of nothing but nodes. That is all that computing needs. `root` is where the host has them."""
    listed = [{"path": node, **({"hostPath": root + node} if root else {})} for node in sorted(nodes)]
    return {"name": name, "containerEdits": {"deviceNodes": listed}}


def nodes_in(text: str) -> frozenset[str]:
    return frozenset(_NODE.findall(without_comments(text)))


def without_comments(text: str) -> str:
    return re.sub(r"(?m)^\s*#.*", "", text)


def with_version_of(text: str, other: str) -> str:
    """Raise a spec's CDI version to that of the spec from which it took entries."""
    versions = [found[2] for found in map(_VERSION.search, (text, other)) if found]
    newest = max(versions, key=lambda version: tuple(map(int, version.split("."))), default="")
    return _VERSION.sub(lambda found: found[1] + newest, text, count=1)


def as_text(spec: Mapping[str, Any], file_name: str) -> str:
    return "\n".join([json.dumps(spec, indent=2)] if file_name.endswith(".json") else _yaml_rows(spec)) + "\n"


def _name_in(lines: str) -> str:
    """Annotations can have a `name` too, which lies deeper than the entry's first key."""
    fields = _YAML_KEY.findall(lines.replace("-", " ", 1))
    return next((value for indent, key, value in fields if (indent, key) == (fields[0][0], "name")), "")


def _yaml_rows(value: Any) -> list[str]:
    """Block YAML. A managed host need not have a library for it."""
    if not _is_block(value):
        return [json.dumps(value)]
    if isinstance(value, list):
        return [("  " if number else "- ") + row for item in value for number, row in enumerate(_yaml_rows(item))]
    rows = []
    for key, inner in value.items():
        if _is_block(inner):
            rows += [f"{key}:", *(f"  {row}" for row in _yaml_rows(inner))]
        else:
            rows.append(f"{key}: {json.dumps(inner)}")
    return rows


def _is_block(value: Any) -> bool:
    return isinstance(value, (list, dict)) and bool(value)
