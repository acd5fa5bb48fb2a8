"""The node that lets jobs wait for a type which no node has now. sbatch would refuse them otherwise.

Each node with `on_demand` GPUs has one. It has that node's keys, the most of each type, and never a slurmd.
"""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ..base import slurm_conf as conf
from ..base.errors import Invalid
from ..gpus.exclusion import Exclusion
from ..mig.goals import layout_goals
from ..mig.layout import parse_layout
from ..nvidia.facts import from_facts
from . import gres
from .config import PER_NODE_KEYS
from .include import PLACEHOLDER
from .node_lines import Keys

PREFIX = "shapes-"
# On larger nodes, replays show reshaping losing to a fixed layout.
MOST_GPUS = 2


def placeholder_report(
    layout: Any,
    found: Sequence[gres.Facts],
    coming: Sequence[gres.Facts],
    renames: Mapping[str, Any],
    excluded: Exclusion,
) -> dict[str, Any]:
    """A report's `placeholder` is its GPUs, or empty if it needs none. Without a layout it is None, and stays."""
    try:
        most = _most_devices(layout, found, excluded)
    except Invalid:  # A wrong layout is for the mig role to report.
        return {"placeholder": None, "gpu_count": len(found)}
    gpus = [{**gpu, "devices": most.get(gpu["pci_address"], gpu["devices"])} for gpu in coming]
    value = gres.gres_value(gres.typed_devices(gpus, renames, autodetect=False)) if most else ""
    return {"placeholder": value, "gpu_count": len(found)}


def wanted(report: Mapping[str, Any], node_keys: Mapping[str, str], present: Keys | None) -> Keys | None:
    """The placeholder's line, given the one that it has."""
    if report["placeholder"] is None:
        return present if present != PLACEHOLDER else None
    if not report["placeholder"]:
        return None
    others = gres.other_resources(conf.lookup(node_keys, "Gres"))
    resources = [report["placeholder"], *(item for item in others if item.split(":")[0].lower() not in gres.SHARED)]
    return conf.overlay(node_keys, {**dict.fromkeys(PER_NODE_KEYS), "Gres": ",".join(resources), **PLACEHOLDER})


def notes(report: Mapping[str, Any]) -> list[str]:
    if not report["placeholder"] or report["gpu_count"] <= MOST_GPUS:
        return []
    return [
        f"has `on_demand` and {report['gpu_count']} GPUs. Slurm lets only an empty node be reshaped, so with more than "
        f"{MOST_GPUS} a fixed layout is likely to give shorter waits. The playbook `advise` finds one"
    ]


def _most_devices(layout: Any, gpus: Sequence[gres.Facts], excluded: Exclusion) -> dict[str, list[dict[str, str]]]:
    """For each GPU that follows demand, as many devices of each of its profiles as it can hold."""
    entries = parse_layout(layout)
    if not any(entry.on_demand for entry in entries):
        return {}
    nvidia = [from_facts(gpu) for gpu in gpus if gpu["vendor"] == "nvidia"]
    goals = layout_goals(entries if nvidia else [], nvidia, excluded)
    return {
        gpu.pci_address: [{"profile": one.name} for one in goals[gpu.index].on_demand for __ in range(one.total)]
        for gpu in nvidia
        if gpu.index in goals and goals[gpu.index].on_demand
    }
