"""The report's hosts and totals as the page shows them."""

from __future__ import annotations

from collections import Counter
from typing import Any, Mapping, NamedTuple, Sequence

from ...module_utils._core.base.values import some
from .._fleet_facts import Entry
from .bars import Cell, present_bar, wanted_bar
from .last_change import ChangeView, change_view
from .settings import settings_in_words

MOST_HOLDERS_NAMED = 3

# A mark is a badge on the page and a word for the filter. The statuses are in the page's order.
_HOST_MARKS = {
    "invalid": ["fault"],
    "unreachable": ["unreachable"],
    "broken": ["fault"],
    "busy": ["drift", "blocked"],
    "differs": ["drift"],
    "converged": [],
    "unmanaged": ["unmanaged"],
}
# What the header calls the hosts that have a mark.
_HOSTS_WITH = {
    "drift": "drifting",
    "blocked": "blocked",
    "fault": "faulty",
    "unreachable": "unreachable",
    "warning": "warning",
    "unmanaged": "unmanaged",
}
_GPU_MARKS = ("dead", "excluded", "on-demand")


class GpuView(NamedTuple):
    entry: Entry
    model: str
    marks: Sequence[str]
    present: Sequence[Cell]
    wanted: Sequence[Cell]
    notes: Sequence[str]
    plan: str


class HostView(NamedTuple):
    name: str
    status: str
    marks: Sequence[str]
    obstacle: str  # The fault, or what is in the way.
    plan: str
    warnings: Sequence[str]
    notes: Sequence[str]
    last_change: ChangeView | None
    gpus: Sequence[GpuView]


class TotalView(NamedTuple):
    label: str
    query: str  # The filter that finds just these.
    counts: Mapping[str, Any]


def host_views(report: Mapping[str, Any]) -> list[HostView]:
    """Those that need attention come first, the worst at the top."""

    def rank(host: Mapping[str, Any]) -> tuple[bool, int]:
        is_calm = host["status"] in ("converged", "unmanaged") and not host["warnings"]
        return is_calm, list(_HOST_MARKS).index(host["status"])

    return list(map(_host, sorted(report["hosts"], key=rank)))


def mark_counts(hosts: Sequence[HostView]) -> list[tuple[str, int, str]]:
    """Each mark that occurs, with how many hosts or GPUs have it, and what the header calls those."""
    of_hosts = Counter(mark for host in hosts for mark in host.marks)
    of_gpus = Counter(mark for host in hosts for gpu in host.gpus for mark in gpu.marks)
    counts = [(mark, of_hosts[mark], label) for mark, label in _HOSTS_WITH.items()]
    counts += [(mark, of_gpus[mark], f"{mark} {'GPU' if of_gpus[mark] == 1 else 'GPUs'}") for mark in _GPU_MARKS]
    return [row for row in counts if row[1]]


def legend_words(hosts: Sequence[HostView]) -> set[str]:
    """The states and marks that occur. The legend explains no others."""
    gpus = [gpu for host in hosts for gpu in host.gpus]
    states = {cell.state for gpu in gpus for cell in (*gpu.present, *gpu.wanted)}
    return states.union(*(host.marks for host in hosts), *(gpu.marks for gpu in gpus))


def total_views(totals: Mapping[str, Any]) -> list[TotalView]:
    return [
        TotalView(row["profile"], row["profile"], row)
        if row["profile"]
        else TotalView(f"whole {_short(row['model'])}", f'whole model:"{_short(row["model"])}"', row)
        for row in totals["profiles"]
    ]


def _host(host: Mapping[str, Any]) -> HostView:
    is_stopped = host["obstacle"] is not None
    notes = [f"This host {note}." for note in host["notes"]]
    return HostView(
        name=host["name"],
        status=host["status"],
        marks=_HOST_MARKS[host["status"]] + (["warning"] if host["warnings"] else []),
        obstacle=host["obstacle"] or "",
        plan=_plan(host["changes"], is_stopped),
        warnings=host["warnings"],
        notes=notes if host["gpus"] or is_stopped else [*notes, "No GPUs."],
        last_change=host["last_change"] and change_view(host["last_change"]),
        gpus=[_gpu(gpu, is_stopped) for gpu in host["gpus"]],
    )


def _gpu(gpu: Entry, is_host_stopped: bool) -> GpuView:
    marks = {
        "drift": gpu["changes"] or gpu["wanted"] or gpu["blocked"],
        "blocked": gpu["blocked"],
        "dead": gpu["dead"],
        "excluded": gpu.get("excluded"),
        "on-demand": gpu["on_demand"],
    }
    mig = gpu["mig"]
    pending = f"MIG turns {'on' if mig['pending'] else 'off'} at the next reset"
    managed = [text for key, text in settings_in_words(gpu).items() if key in (gpu["wanted_settings"] or ())]
    address = gpu["pci_address"] if gpu["dead"] else ""
    notes = (address, _held_by(gpu), pending if mig["pending"] != mig["enabled"] else "", ", ".join(managed))
    return GpuView(
        entry=gpu,
        model=_short(gpu["name"] or gpu["vendor"]),
        marks=[mark for mark, applies in marks.items() if applies],
        present=present_bar(gpu),
        wanted=wanted_bar(gpu) if gpu["wanted"] else [],
        notes=[note for note in notes if note],
        plan=_plan(gpu["changes"], is_host_stopped or gpu["blocked"]),
    )


def _plan(changes: Sequence[str], must_wait: bool) -> str:
    if not changes:
        return ""
    listed = " and ".join(filter(None, (", ".join(changes[:-1]), changes[-1])))
    return f"{'Once nothing is in the way, apply' if must_wait else 'Apply'} would {listed}."


def _held_by(gpu: Entry) -> str:
    """A glance at the holders. A job, pod or container says more than its processes, and so comes first."""
    holders = [holder for device in gpu["devices"] or () for holder in device["holders"] if holder["id"]]
    names = list(dict.fromkeys(map(_holder_name, sorted(holders, key=lambda holder: holder["kind"] == "process"))))
    return f"Held by {some(names, MOST_HOLDERS_NAMED)}" if names else ""


def _holder_name(holder: Entry) -> str:
    name = "the protect list" if holder["kind"] == "protect" else holder["name"] or holder["id"]
    return f"{name} ({holder['user']})" if holder["user"] else name


def _short(model: str) -> str:
    return model.replace("NVIDIA ", "")
