"""Give nodes their lines in gres.conf, in place of the site's, and say what stands in the way."""

from __future__ import annotations

from pathlib import Path
from typing import Collection, Iterator, Mapping, Sequence

from ..base import slurm_conf as conf
from ..base.hostlists import compress, expand, in_order
from . import edits, gres, placeholder
from .config import Config
from .gres_file import GresFile, Listing, stated_devices, with_lines
from .takeover import ADVICE


def changes(
    file: GresFile, lines_of: Mapping[str, Sequence[str]], readers: Collection[str] = ()
) -> dict[Path, edits.Edit]:
    """`readers` are the GPU nodes that may read this very file, and so need the lines that name no node."""
    left = {}
    for line in {line: None for node in lines_of for line in file.site_gpus(node)}:
        if line.kind == "nodename":
            named, keys = expand(line.get("NodeName") or ""), conf.overlay(line.pairs, {"NodeName": None})
        else:
            named = in_order(node for node in readers if not file.own(node))
            keys = conf.overlay(line.pairs, {"AutoDetect": None})
        staying = [node for node in named if node not in lines_of]
        left[line] = {"NodeName": compress(staying), **keys} if staying else {}
    found = edits.replaced(left)
    differing = {node: lines for node, lines in lines_of.items() if list(lines) != file.own(node)}
    if differing:
        edit = found.pop(file.path, edits.Edit(file.text, file.text))
        # First, so that a kill leaves the lines twice and does not lose them.
        found = {file.path: edit._replace(after=with_lines(edit.after, differing)), **found}
    return found


def gpu_nodes(config: Config) -> list[str]:
    named = [name for name in config.nodes if gres.gpu_counts(config.node_key(name, "Gres"))]
    return [name for name in named if not name.startswith(placeholder.PREFIX)]


def problems(file: GresFile, listing: Listing, may_take_over: bool) -> Iterator[str]:
    node = listing["node"]
    for line in () if may_take_over else file.site_gpus(node):
        yield f"The GPUs of {node} are already defined in {line}. Take the node out of that line, or {ADVICE}."
    if not file.wanted(listing).changes_devices:
        return
    for line in file.site(node, *gres.SHARED):
        files = {name for _type, group in stated_devices([line.pairs]) for name in group}
        if line.get("Type") or not files <= set(listing["lasting_files"]):
            yield (
                f"{line} is tied to devices of {node} whose lines change, so slurmd could not start with it. Give it "
                "only Name and the node's whole Count, which Slurm spreads over the devices that the node has."
            )


def sharing_problems(node: str, before: str | None, after: str | None) -> Iterator[str]:
    """Check the shards in a node's `Gres=` value when its GPUs change."""
    if gres.gpu_counts(before) == gres.gpu_counts(after):
        return
    for item in gres.other_resources(after):
        name, *rest = item.split(":")
        if name.lower() in gres.SHARED and (rest[1:] or not gres.gpu_counts(after)):
            yield (
                f"{node} has Gres={item}, which is tied to GPUs that change. In slurm_gres_node_options, give Gres a "
                f"count of {name} without a type, or null if the node offers no GPU."
            )
