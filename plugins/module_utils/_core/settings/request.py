"""From what the operator wrote in `gpu_settings` to the values that each GPU is to have."""

from __future__ import annotations

import re
from typing import Any, Mapping, NamedTuple, Sequence

from ..base.errors import Invalid
from ..base.values import as_list, boolean, check_keys, folded, shown
from ..gpus.exclusion import Exclusion
from ..nvidia.gpu_filter import FILTER_KEYS, GpuFilter
from ..nvidia.model import Gpu
from .model import COMPUTE_MODE, COMPUTE_MODES, DEFAULT, KEYS, POWER_LIMIT, Values, watts

MAX_ENTRIES = 512


_SWITCHES = {"enabled": True, "disabled": False}  # As nvidia-smi spells them.


class Entry(NamedTuple):
    chooses: GpuFilter
    values: Values


def parse_settings(settings: Any) -> list[Entry]:
    entries = settings_entries(settings)
    parsed = []
    for number, entry in enumerate(entries, start=1):
        try:
            keys = check_keys(entry, (*KEYS, *FILTER_KEYS), "An entry")
            parsed.append(Entry(GpuFilter.read(keys), {key: _value(key, keys[key]) for key in KEYS if key in keys}))
            if not parsed[-1].values:
                raise Invalid(f"An entry needs at least one of {', '.join(KEYS)}.")
        except Invalid as error:
            raise Invalid(f"`gpu_settings`{f' entry {number}' if entries[1:] else ''}: {error}") from None
    return parsed


def settings_entries(settings: Any) -> list[Any]:
    """An empty map or list sets nothing."""
    if not isinstance(settings, (Mapping, list, tuple)):
        raise Invalid(
            f"`gpu_settings` must be a map such as {{power_limit_w: 300}}, or a list, not {shown(settings)}. "
            "Write {} to set nothing."
        )
    if len(settings) > MAX_ENTRIES:
        raise Invalid(f"`gpu_settings` has {len(settings)} entries; the limit is {MAX_ENTRIES}.")
    return as_list(settings) if settings else []


def wanted_values(entries: Sequence[Entry], gpus: Sequence[Gpu], excluded: Exclusion) -> dict[int, Values]:
    """The wanted settings, by GPU index. The last entry that matches a GPU and has a key decides that key."""
    wanted: dict[int, Values] = {}
    for entry in entries if gpus else ():
        for gpu in entry.chooses.pick(gpus, excluded):
            wanted.setdefault(gpu.index, {}).update(entry.values)
    return wanted


def _value(key: str, value: Any) -> Any:
    word = folded(value)
    if key == POWER_LIMIT:
        number = re.fullmatch(r"\+?([0-9]{1,6}(?:\.[0-9]{1,6})?) ?w?", word)
        if number is None and word != DEFAULT:
            raise Invalid(f"`{key}` must be a number of watts, or default, not {shown(value)}.")
        return watts(round(float(number[1]) * 1000)) if number else DEFAULT
    if key == COMPUTE_MODE:
        mode = re.sub(r"[ -]", "_", word)
        if mode not in COMPUTE_MODES:
            raise Invalid(f"`{key}` must be one of {', '.join(COMPUTE_MODES)}, not {shown(value)}.")
        return mode
    return boolean(_SWITCHES.get(word, value), f"`{key}`")
