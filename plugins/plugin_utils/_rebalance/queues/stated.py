"""`mig_waiting`: the slices that the jobs of any other scheduler wait for."""

from __future__ import annotations

from typing import Mapping

from ....module_utils._core.base.errors import Invalid
from ....module_utils._core.base.values import clean
from ..._capacity.request import parse_demand
from ..._layout_text import layout_from_text
from ..._variables import Variables
from ..waiting import Job, Queue


def read(hosts: Mapping[str, Variables]) -> Queue:
    """Each slice is a job, which could run on the hosts that have the variable. The first profile is the oldest."""
    given = {name: variables.get("mig_waiting") for name, variables in hosts.items()}
    spellings = {repr(value): (name, value) for name, value in given.items() if value is not None and clean(value)}
    demands = {name: _counts(value) for name, value in spellings.values()}
    first, counts = next(iter(demands.items()), ("", {}))
    for name in (name for name in demands if demands[name] != counts):
        raise Invalid(f"{first} and {name} differ in `mig_waiting`. Give each queue a pass, with `gpu_hosts`.")
    places = frozenset(name for name, value in given.items() if repr(value) in spellings)
    return Queue(
        [Job(f"mig_waiting {word}", {word: 1}, places, count=count) for word, count in counts.items() if count]
    )


def _counts(value: object) -> dict[str, int]:
    try:
        demand = {} if layout_from_text(value) == {} else parse_demand(value)
    except Invalid as error:
        raise Invalid(f"`mig_waiting`: {error}") from None
    return {name.text.lower() if name.id is None else str(name.id): count for name, count in demand.items()}
