"""What the operator asks for: a compute mode for each GPU."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ..base.errors import Invalid
from ..base.values import as_list, boolean, check_keys, clean, shown
from ..gpus.exclusion import Exclusion
from ..gpus.selection import Selection, parse_selection
from .model import MODES, Card

MAX_ENTRIES = 256
_KEYS = ("gpus", "compute", "optional")


@dataclass(frozen=True)
class Entry:
    compute: str
    gpus: Selection
    optional: bool = False


def parse_layout(value: Any) -> list[Entry]:
    """Read a mode for every GPU, one entry, or a list of entries."""
    if value is None or value in ([], {}) or not clean(value):
        raise Invalid(f"The AMD layout is empty. Give `compute`, one of {', '.join(MODES)}.")
    if not isinstance(value, (Mapping, list, tuple)):
        return [Entry(_mode(value), Selection())]
    items = as_list(value)
    if len(items) > MAX_ENTRIES:
        raise Invalid(f"The AMD layout has {len(items)} entries, and the limit is {MAX_ENTRIES}.")
    return [_entry(item, f"Entry {number} of the AMD layout") for number, item in enumerate(items, 1)]


def as_layout(modes: Mapping[str, str | None]) -> list[dict[str, Any]]:
    """Write modes by PCI address as entries that `parse_layout` reads."""
    return [
        {"gpus": [address for address in modes if modes[address] == mode], "compute": mode}
        for mode in dict.fromkeys(modes.values())
        if mode
    ]


def deciding_entries(entries: Sequence[Entry], cards: Sequence[Card], excluded: Exclusion) -> list[tuple[Card, Entry]]:
    """Pair each GPU with the last entry that matches it. GPUs that none matches are left out."""
    last = {card.index: entry for entry in entries for card in excluded.in_service(entry.gpus, cards, entry.optional)}
    return [(card, last[card.index]) for card in cards if card.index in last]


def _entry(value: Any, what: str) -> Entry:
    if isinstance(value, Mapping) and "memory" in value:
        raise Invalid(
            f"{what} sets `memory`. The memory (NPS) mode is reported but never changed, since that reloads the "
            "driver for the whole host. Set it by hand, and give only `compute`."
        )
    fields = check_keys(value, _KEYS, what)
    if "compute" not in fields:
        raise Invalid(f"{what} lacks `compute`. Give one of {', '.join(MODES)}.")
    return Entry(
        compute=_mode(fields["compute"]),
        gpus=parse_selection(fields.get("gpus", "all")),
        optional=boolean(fields.get("optional", False), "`optional`"),
    )


def _mode(value: Any) -> str:
    mode = clean(value).upper()
    if mode not in MODES:
        raise Invalid(f"{shown(value)} is not a compute mode of AMD GPUs. Give one of {', '.join(MODES)}.")
    return mode
