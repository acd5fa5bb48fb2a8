"""The syntax that slurm.conf, gres.conf and cgroup.conf share."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator, Mapping

from .errors import Invalid
from .host import host_path, write_atomically

INCLUDE_NAME = "slicewise.conf"
MOST_INCLUDE_DEPTH = 16

_PAIR = re.compile(r'([\w.]+)\s*[-*+/]?=\s*(?:"([^"]*)"|(\S+))')
_BEFORE_COMMENT = re.compile(r"(?:[^#\\]|\\.?)*")


@dataclass(frozen=True)
class Line:
    """One statement, without its comments and with its continuation lines joined."""

    path: Path
    number: int
    last_number: int
    text: str

    @property
    def pairs(self) -> dict[str, str]:
        return {key: quoted or bare for key, quoted, bare in _PAIR.findall(self.text)}

    @property
    def kind(self) -> str:
        """The first key in lower case, such as "nodename" or "include"."""
        return re.split(r"[^\w.]", self.text, maxsplit=1)[0].lower()

    def get(self, key: str) -> str | None:
        return lookup(self.pairs, key)

    def __str__(self) -> str:
        return f"{self.path} line {self.number} ({self.text})"


def lookup(pairs: Mapping[str, str], key: str) -> str | None:
    return folded_keys(pairs).get(key.lower())


def folded_keys(pairs: Mapping[str, str]) -> dict[str, str]:
    return {key.lower(): value for key, value in pairs.items()}


def overlay(base: Mapping[str, str], top: Mapping[str, str | None]) -> dict[str, str]:
    """Lay keys over others, whatever their letter case. None removes a key."""
    merged = {key.lower(): (key, value) for key, value in (*base.items(), *top.items())}
    return {key: value for key, value in merged.values() if value is not None}


def parse(text: str, path: Path) -> Iterator[Line]:
    held, first, rows = "", 0, text.split("\n")
    for number, raw in enumerate([*rows, ""], start=1):
        code = raw[: len(raw) - len(comment(raw))].rstrip()
        first = first or number
        if (len(code) - len(code.rstrip("\\"))) % 2:
            held += code[:-1]
            continue
        statement = re.sub(r"\\(.)", r"\1", held + code).strip()
        if statement:
            yield Line(path, first, min(number, len(rows)), statement)
        held, first = "", 0


def comment(raw: str) -> str:
    return raw[_BEFORE_COMMENT.match(raw).end() :]  # type: ignore[union-attr]


def render(pairs: Mapping[str, str]) -> str:
    values = {key: value if re.fullmatch(r"\S+", value) else f'"{value}"' for key, value in pairs.items()}
    return re.sub(r"[\\#]", r"\\\g<0>", " ".join(f"{key}={value}" for key, value in values.items()))


def read(path: Path) -> str | None:
    """Read a file so that writing it back keeps every byte."""
    try:
        return path.read_bytes().decode("utf-8", "surrogateescape")
    except FileNotFoundError:
        return None


def write(path: Path, text: str, like: Path | None = None) -> None:
    """Replace a file's content. A link to it stays, and so do its owner and mode, or it gets those of `like`."""
    target = path.resolve()
    model = like or target
    found = model.stat() if model.exists() else None
    write_atomically(target, text.encode("utf-8", "surrogateescape"), found.st_mode & 0o777 if found else 0o644)
    if found:
        os.chown(target, found.st_uid, found.st_gid)


def all_lines(path: Path, texts: Mapping[Path, str] | None = None) -> list[Line]:
    """Read a file and all that it includes. `texts` stands in for the content of some."""
    lines: list[Line] = []
    texts = texts or {}

    def add(file: Path, depth: int) -> None:
        for line in parse(texts[file] if file in texts else read(file) or "", file):
            lines.append(line)
            if line.kind == "include":
                if depth == MOST_INCLUDE_DEPTH:
                    raise Invalid(f"{line} is {depth} includes deep. Does a file include itself?")
                name = INCLUDE_NAME if includes_ours(line) else line.text.split()[-1]
                if "%c" in name:
                    name = name.replace("%c", (setting(lines, "ClusterName") or "").lower())
                add(included_path(name, path.parent), depth + 1)

    add(path, 0)
    return lines


def included_path(name: str, folder: Path) -> Path:
    return host_path(name) if name.startswith("/") else folder / name


def includes_ours(line: Line) -> bool:
    return line.kind == "include" and Path(line.text.split()[-1]).name == INCLUDE_NAME


def setting(lines: Iterable[Line], key: str) -> str | None:
    """The value that Slurm uses: the last one given."""
    values = [line.get(key) for line in lines if line.kind == key.lower()]
    return values[-1] if values else None


def is_yes(value: str | None) -> bool:
    return (value or "").lower() in ("yes", "true", "up", "1")
