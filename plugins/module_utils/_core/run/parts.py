"""The parts of a GPU that a run can change, as the records hold them: `mig`, `amd`, and each setting by its key."""

from __future__ import annotations

from collections import Counter
from typing import Any, Dict, Mapping, TypedDict

MIG, AMD = "mig", "amd"

Parts = Dict[str, Any]


class GpuState(TypedDict):
    index: int
    model: str
    parts: Parts


def layouts(gpus: Mapping[str, Parts]) -> dict[str, list[dict[str, Any]]]:
    """The entries that give these parts to the GPUs at these addresses, by participant."""
    found: dict[str, list[dict[str, Any]]] = {}
    for address, parts in gpus.items():
        entries = {
            "mig": parts.get(MIG),
            "settings": {key: value for key, value in parts.items() if key not in (MIG, AMD)},
            "amd": {"compute": parts[AMD]} if AMD in parts else None,
        }
        for name in filter(entries.get, entries):
            found.setdefault(name, []).append({"gpus": [address], **(entries[name] or {})})
    return found


def names_in(parts: Parts) -> list[str]:
    return [one["name"] for one in (parts.get(MIG) or {}).get("instances", ()) if "name" in one]


def change_in_words(before: Parts, after: Parts) -> str:
    """Describe how the parts in `before` changed. One that `after` lacks has not been read back."""
    words = []
    for key, old in before.items():
        new = after.get(key)
        if new != old:
            spell = _slices_in_words if key == MIG else _value_in_words
            label = "" if key in (MIG, AMD) else f"{key} "
            moved = " in other places" if new is not None and spell(new) == spell(old) else ""
            words.append(f"{label}{spell(old)} to {'an unknown state' if new is None else spell(new)}{moved}")
    return ", ".join(words)


def _slices_in_words(entry: Mapping[str, Any]) -> str:
    if "instances" not in entry:
        return "MIG off"
    counts = Counter(
        one["profile"]
        + (f" [{' '.join(map(str, one['compute']))}]" if "compute" in one else "")
        + (f" ({one['name']})" if "name" in one else "")
        for one in entry["instances"]
    )
    return " + ".join(f"{count} x {name}" if count > 1 else name for name, count in counts.items()) or "no slices"


def _value_in_words(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
