"""What the operator asks of the fleet, and which whole GPUs may be split for it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Collection, Mapping

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.values import boolean, clean, folded, shown, text_list, whole_number
from ...module_utils._core.gpus.selection import Selection, parse_selection
from ...module_utils._core.nvidia.names import ProfileName, parse_instance_profile
from .._layout_text import layout_from_text

MAX_PROFILES = 32
MAX_COUNT = 1_000_000

_NO_GPUS = Selection(())


def parse_demand(value: Any) -> dict[ProfileName, int]:
    counts = layout_from_text(value)
    if not isinstance(counts, Mapping) or not counts:
        raise Invalid(f"The demand must be counts by profile, such as {{1g: 40, 3g.40gb: 6}}, not {shown(value)}.")
    if len(counts) > MAX_PROFILES:
        raise Invalid(f"The demand names {len(counts)} profiles; the limit is {MAX_PROFILES}.")
    demand = {}
    spellings: dict[ProfileName, str] = {}
    for text, count in counts.items():
        name = parse_instance_profile(text)
        meaning = replace(name, text="", compute_slices=None)
        if meaning in spellings:
            raise Invalid(f"The demand names one profile twice, as {spellings[meaning]} and {name.text}. Keep one.")
        spellings[meaning] = name.text
        demand[name] = whole_number(count, f"The demand for {name.text}", MAX_COUNT)
    return demand


def shared_demand(values: Mapping[str, Any]) -> dict[str, int]:
    """Find the one demand in the hosts' `mig_demand`. It may be set on only some of them, such as one group."""
    demands = {
        host: {str(name.text if name.id is None else name.id): count for name, count in parse_demand(value).items()}
        for host, value in values.items()
        if value is not None and clean(value)
    }
    if not demands:
        raise Invalid("Set `mig_demand` to counts by profile, such as {1g: 40, 3g.40gb: 6}.")
    first, demand = next(iter(demands.items()))
    for host in demands:
        if demands[host] != demand:
            raise Invalid(f"{first} and {host} differ in `mig_demand`. Plan one group at a time, with `gpu_hosts`.")
    return demand


def parse_splitting(value: Any, hosts: Collection[str]) -> dict[str, Selection]:
    """Read true or false for all hosts, a list of hosts, or a mapping from hosts to their `mig_allow_split`."""
    if isinstance(value, (list, tuple)):
        value = dict.fromkeys(map(str, value), True)
    if not isinstance(value, Mapping):
        value = dict.fromkeys(hosts, bool(text_list(value)) and boolean(value, "`allow_split`, unless it names hosts,"))
    return {host: _splittable(host, value.get(host)) for host in hosts}


def _splittable(host: str, value: Any) -> Selection:
    value = layout_from_text(value)
    if not text_list(value) or folded(value) in ("false", "no", "off"):
        return _NO_GPUS
    if folded(value) in ("true", "yes", "on"):
        return Selection()
    if folded(value) in ("0", "1"):
        raise Invalid(
            f"`mig_allow_split: {value}` on {host} could be a switch or a GPU. Write true, false or [{value}]."
        )
    try:
        return parse_selection(value)
    except Invalid as error:
        raise Invalid(f"`mig_allow_split` on {host} must be true, false or a value for `gpus`. {error}") from None
