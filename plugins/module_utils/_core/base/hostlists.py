"""Lists of names with numeric ranges, such as gpu[01-04],big."""

from __future__ import annotations

import itertools
import re
from typing import Iterable, NamedTuple

from .errors import Invalid
from .values import shown

MOST_NODES = 1_000_000


class Run(NamedTuple):
    """Names whose last number counts up. A name without a number is all `prefix`."""

    prefix: str
    first: str
    last: str
    suffix: str

    @property
    def names(self) -> list[str]:
        numbers = _numbers(f"{self.first}-{self.last}", self.prefix) if self.first else [""]
        return [f"{self.prefix}{number}{self.suffix}" for number in numbers]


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


def compress(names: Iterable[str]) -> str:
    """The reverse of `expand`. The order stays, since a node's address is the one at its position."""
    items = []
    for (prefix, has_range), group in itertools.groupby(runs(names), lambda run: (run.prefix, _ends_in_number(run))):
        found = list(group)
        if has_range and (found[1:] or found[0].first != found[0].last):
            spans = (run.first if run.first == run.last else f"{run.first}-{run.last}" for run in found)
            items.append(f"{prefix}[{','.join(spans)}]")
        else:
            items += (name for run in found for name in run.names)
    return ",".join(items)


def runs(names: Iterable[str]) -> list[Run]:
    found: list[Run] = []
    for name in names:
        match = re.fullmatch(r"(.*?)([0-9]{1,18})([^0-9]*)", name)
        run = Run(match[1], match[2], match[2], match[3]) if match else Run(name, "", "", "")
        if found and _continues(found[-1], run):
            found[-1] = found[-1]._replace(last=run.last)
        else:
            found.append(run)
    return found


def natural_key(name: str) -> tuple[str, str]:
    """Sort so that n2 comes before n10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=natural_key)


def _continues(run: Run, after: Run) -> bool:
    if not (run.first and (run.prefix, run.suffix) == (after.prefix, after.suffix)):
        return False
    is_padded = run.first.startswith("0") and run.first != "0"
    fits = not is_padded or len(after.first) == len(run.first)
    return fits and after.first == str(int(run.last) + 1).zfill(len(run.first))


def _ends_in_number(run: Run) -> bool:
    """Slurm before 23.11 takes nothing after a bracket."""
    return bool(run.first) and not run.suffix


def _numbers(ranges: str, hostlist: str) -> list[str]:
    numbers: list[str] = []
    for span in ranges.split(","):
        match = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", span.strip())
        if match is None or not 0 <= int(match[2] or match[1]) - int(match[1]) < MOST_NODES - len(numbers):
            raise Invalid(f"{shown(hostlist)} is not a list of at most {MOST_NODES} node names.")
        numbers += [str(number).zfill(len(match[1])) for number in range(int(match[1]), int(match[2] or match[1]) + 1)]
    return numbers
