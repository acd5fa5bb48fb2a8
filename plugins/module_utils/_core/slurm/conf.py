"""The syntax that slurm.conf, gres.conf and cgroup.conf share."""

from __future__ import annotations

import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator, Mapping

from ..errors import Invalid
from ..host import write_atomically
from ..values import shown

INCLUDE_NAME = "slicewise.conf"
MOST_NODES = 1_000_000
MOST_INCLUDE_DEPTH = 16

_PAIR = re.compile(r'([\w.]+)\s*[-*+/]?=\s*(?:"([^"]*)"|(\S+))')
_BEFORE_COMMENT = re.compile(r"(?:[^#\\]|\\.?)*")


@dataclass(frozen=True)
class Line:
    """One statement, without its comment and with its continuation lines joined."""

    path: Path
    number: int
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
    return next((value for name, value in pairs.items() if name.lower() == key.lower()), None)


def overlay(base: Mapping[str, str], top: Mapping[str, str | None]) -> dict[str, str]:
    """Lay keys over others, whatever their letter case. None removes a key."""
    merged = {key.lower(): (key, value) for key, value in (*base.items(), *top.items())}
    return {key: value for key, value in merged.values() if value is not None}


def parse(text: str, path: Path) -> Iterator[Line]:
    held, first = "", 0
    for number, raw in enumerate([*text.split("\n"), ""], start=1):
        code = _BEFORE_COMMENT.match(raw)[0].rstrip()  # type: ignore[index]
        first = first or number
        if (len(code) - len(code.rstrip("\\"))) % 2:
            held += code[:-1]
            continue
        statement = re.sub(r"\\(.)", r"\1", held + code).strip()
        if statement:
            yield Line(path, first, statement)
        held, first = "", 0


def render(pairs: Mapping[str, str]) -> str:
    values = {key: value if re.fullmatch(r"\S+", value) else f'"{value}"' for key, value in pairs.items()}
    return " ".join(f"{key}={value}" for key, value in values.items()).replace("#", r"\#")


def read(path: Path) -> str | None:
    """Read a file so that writing it back keeps every byte."""
    try:
        return path.read_bytes().decode("utf-8", "surrogateescape")
    except FileNotFoundError:
        return None


def write(path: Path, text: str) -> None:
    """Replace a file's content. A link to it, its owner and its mode stay."""
    target = path.resolve()
    found = target.stat() if target.exists() else None
    write_atomically(target, text.encode("utf-8", "surrogateescape"), found.st_mode & 0o777 if found else 0o644)
    if found:
        os.chown(target, found.st_uid, found.st_gid)


def site_lines(path: Path) -> list[Line]:
    """Read a file and all that it includes, apart from our own file."""
    lines: list[Line] = []

    def add(file: Path, depth: int) -> None:
        for line in parse(read(file) or "", file):
            lines.append(line)
            if line.kind == "include" and not includes_ours(line):
                if depth == MOST_INCLUDE_DEPTH:
                    raise Invalid(f"{line} is {depth} includes deep. Does a file include itself?")
                name = line.text.split()[-1].replace("%c", (setting(lines, "ClusterName") or "").lower())
                add(path.parent / name, depth + 1)

    add(path, 0)
    return lines


def include_line(folder: Path) -> Line:
    """Find the line of slurm.conf that brings in our file."""
    found = [line for line in site_lines(folder / "slurm.conf") if includes_ours(line)]
    if not found:
        raise Invalid(
            f"{folder / 'slurm.conf'} does not include {INCLUDE_NAME}. Create an empty {folder / INCLUDE_NAME} "
            f"and add the line `Include {INCLUDE_NAME}`, on every host that has a slurm.conf."
        )
    if (folder / found[0].text.split()[-1]).resolve() != (folder / INCLUDE_NAME).resolve():
        raise Invalid(f"{found[0]} names a file that is not in {folder}. Write `Include {INCLUDE_NAME}`.")
    return found[0]


def includes_ours(line: Line) -> bool:
    return line.kind == "include" and Path(line.text.split()[-1]).name == INCLUDE_NAME


def setting(lines: Iterable[Line], key: str) -> str | None:
    """The value that Slurm uses: the last one given."""
    values = [line.get(key) for line in lines if line.kind == key.lower()]
    return values[-1] if values else None


def node_definitions(lines: Iterable[Line]) -> Iterator[tuple[str, dict[str, str], Line]]:
    """Give each defined node its name, its own keys and the line that they come from."""
    defaults: dict[str, str] = {}
    for line in lines:
        if line.kind != "nodename":
            continue
        names = line.get("NodeName") or ""
        keys = overlay(defaults, {**line.pairs, "NodeName": None})
        if names.upper() == "DEFAULT":
            defaults = keys
            continue
        nodes = expand(names)
        # These keys may list one value for each node of the line.
        lists = {key: expand(value) for key, value in keys.items() if key.lower() in ("nodeaddr", "nodehostname")}
        for position, node in enumerate(nodes):
            own = {key: values[position] for key, values in lists.items() if len(values) == len(nodes)}
            yield node, {**keys, **own}, line


def expand(hostlist: str) -> list[str]:
    """Turn "gpu[01-02],big" into its names."""
    names: list[str] = []
    for item in re.findall(r"(?:[^,\s\[]|\[[^\]]*\])+", hostlist):
        parts = re.split(r"\[([^\]]*)\]", item)
        choices = [_numbers(part, hostlist) if position % 2 else [part] for position, part in enumerate(parts)]
        names += map("".join, itertools.islice(itertools.product(*choices), MOST_NODES + 1))
        if len(names) > MOST_NODES:
            raise Invalid(f"{shown(hostlist)} names more than {MOST_NODES} nodes.")
    return names


def _numbers(ranges: str, hostlist: str) -> list[str]:
    numbers: list[str] = []
    for span in ranges.split(","):
        match = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", span.strip())
        if match is None or not 0 <= int(match[2] or match[1]) - int(match[1]) < MOST_NODES - len(numbers):
            raise Invalid(f"{shown(hostlist)} is not a list of at most {MOST_NODES} node names.")
        numbers += [str(number).zfill(len(match[1])) for number in range(int(match[1]), int(match[2] or match[1]) + 1)]
    return numbers


def confines_devices(folder: Path) -> bool:
    """Whether a job can open only the devices that it was given."""
    plugins = setting(site_lines(folder / "slurm.conf"), "TaskPlugin") or ""
    cgroup = site_lines(folder / "cgroup.conf")
    return (
        "cgroup" in plugins.lower()
        and (setting(cgroup, "ConstrainDevices") or "").lower() in ("yes", "true", "up", "1")
        and (setting(cgroup, "CgroupPlugin") or "").lower() != "disabled"
    )
