"""Take out of the site's slurm.conf what slicewise.conf defines, and make it include that file.

The edit follows from slicewise.conf alone, so each host can make it for itself, and again after a kill.
"""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, Iterator

from ..base import slurm_conf as conf
from ..base.errors import refuse
from ..base.hostlists import compress, expand
from . import edits
from .config import Config, is_default, per_node_lists
from .gres import gpu_counts
from .include import Include

ADVICE = "set slurm_gres_take_over: true"


def site_edits(config: Config, ours: Include) -> dict[Path, edits.Edit]:
    """slurm.conf comes first. A kill then leaves a node in two files, which stops slurmctld, and never in none."""
    root = config.folder / "slurm.conf"
    found = edits.replaced(clashes(config, ours))
    if config.include is None:
        before = conf.read(root) or ""
        found[root] = edits.Edit(before, _with_include(found[root].after if root in found else before, root), True)
    refuse(_shared_files(found, config.folder))
    return dict(sorted(found.items(), key=lambda item: item[0] != root))


def clashes(config: Config, ours: Include) -> dict[conf.Line, dict[str, str]]:
    """The site's statements about something that our file defines, each with the keys that are left to it."""
    settings = [key.lower() for key, value in ours.settings().items() if value]
    left = {}
    for line in config.site:
        if line.kind == "nodename" and not is_default(line):
            left[line] = _without_nodes(line, ours)
        elif line.kind in settings or (line.kind == "partitionname" and line.get(line.kind) in ours.partitions):
            left[line] = {}
    return {line: keys for line, keys in left.items() if keys != line.pairs}


def include_problems(config: Config, may_take_over: bool) -> Iterator[str]:
    folder, line = config.folder, config.include
    if line and conf.included_path(line.text.split()[-1], folder).resolve() != (folder / conf.INCLUDE_NAME).resolve():
        yield f"{line} names a file that is not in {folder}. Write `Include {conf.INCLUDE_NAME}`."
    if may_take_over:
        gpu_nodes = (found.line for found in config.site_nodes.values() if gpu_counts(conf.lookup(found.keys, "Gres")))
        moving = (*gpu_nodes, *(line for line in config.site if line.kind == "grestypes"))
        yield from _shared_files(
            {one.path for one in moving} | ({folder / "slurm.conf"} if line is None else set()), folder
        )
    elif line is None:
        yield (
            f"{folder / 'slurm.conf'} does not include {conf.INCLUDE_NAME}. Either {ADVICE}, or create an empty "
            f"{folder / conf.INCLUDE_NAME} and add the line `Include {conf.INCLUDE_NAME}`, on every host that has a "
            "slurm.conf."
        )


def lies_outside(path: Path, folder: Path) -> bool:
    return folder.resolve() not in path.resolve().parents


def _shared_files(paths: Iterable[Path], folder: Path) -> Iterator[str]:
    """A line may leave a file that other hosts read only for a file that they read too."""
    ours = folder / conf.INCLUDE_NAME
    for path in () if lies_outside(ours, folder) else sorted(paths):
        if lies_outside(path, folder):
            yield (
                f"{path.resolve()} lies outside {folder}, so other hosts may read it too, and would miss the lines "
                f"that the role moves. On every host, make {ours} a link to one empty file beside it, and add "
                f"`Include {conf.INCLUDE_NAME}` to slurm.conf. If no other host reads it, move it into {folder}."
            )


def _without_nodes(line: conf.Line, ours: Include) -> dict[str, str]:
    keys, names = line.pairs, expand(line.get("NodeName") or "")
    staying = [position for position, name in enumerate(names) if name not in ours.nodes]
    if len(staying) in (0, len(names)):
        return keys if staying else {}
    lists = {next(iter(keys)): names, **per_node_lists(keys, len(names))}
    return {**keys, **{key: compress(values[position] for position in staying) for key, values in lists.items()}}


def _with_include(text: str, path: Path) -> str:
    """Above the first DEFAULT line, or any file that may have one, so that our nodes inherit nothing."""
    rows = text.split("\n")
    if rows[-1]:
        rows.append("")
    below = (line for line in conf.parse(text, path) if line.kind in ("nodename", "partitionname", "include"))
    place = next((line.number - 1 for line in below), len(rows) - 1)
    rows.insert(place, f"Include {conf.INCLUDE_NAME}" + ("\r" if rows[0].endswith("\r") else ""))
    return "\n".join(rows)
