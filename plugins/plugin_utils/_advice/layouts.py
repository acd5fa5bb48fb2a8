"""The advised layout as an inventory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterator

from ...module_utils._core.mig.layout import describe_layout, parse_layout
from .._inventory_file import flow, layout_inventory
from .fleet import Card, Layout

if TYPE_CHECKING:
    from .advice import Advice

GROUP = "gpu_advice"


def host_layouts(today: Layout, advised: Layout) -> dict[str, list[dict[str, Any]]]:
    """For each host that changes, an entry for each GPU that advice may change. Its other GPUs are left out."""
    layouts: dict[str, list[dict[str, Any]]] = {new.host: [] for __, new in changed_cards(today, advised)}
    for card in advised:
        if card.host in layouts and card.gpu and not card.fixed_because:
            entry = describe_layout([card.gpu])[0]
            if card.on_demand:
                # Without `instances`, a GPU keeps the mix that it has by then, and is filled if it has none.
                entry = {"gpus": entry["gpus"], "on_demand": list(card.on_demand)}
            layouts[card.host].append(entry)
    return layouts


def changed_cards(today: Layout, advised: Layout) -> Iterator[tuple[Card, Card]]:
    for old, new in zip(today, advised):
        if set(old.on_demand) != set(new.on_demand) or (not new.on_demand and old.devices != new.devices):
            yield old, new


def layouts_text(advice: Advice | None) -> str:
    layouts = advice.layouts if advice else {}
    note = "To keep the result, put these entries in each host's `mig_layout`. A later apply may undo it."
    for layout in layouts.values():
        parse_layout(layout)
    entries = {host: [f"- {flow(entry)}" for entry in layout] for host, layout in layouts.items()}
    return layout_inventory("advise", GROUP, [note if layouts else "The advice changes no GPU."], entries)
