"""What an operator may have left out or misspelt, as seen from what the host knows of itself."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Iterator, Mapping

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.values import clean, folded, nearly
from .._layout_text import layout_from_text
from .._variables import Variables
from .registry import BY_NAME, FIRST
from .selection import ENTRY, to_plan

_SCHEDULERS = {"slurm": "Slurm", "kubernetes": "Kubernetes"}
_WISHES = ("mig_layout", "mig_parted_file", "gpu_settings", "amd_partition_layout")
_GUARDS = ("mig_protect", "amd_partition_protect", "gpu_exclude")
# One letter too many, too few or wrong in a name of ten.
_LIKENESS = 0.88


def with_refusal(plan: Mapping[str, Any], variables: Variables) -> dict[str, Any]:
    """Give a state's plan the reason, if there is one, why its devices must not change."""
    refusal = plan.get("refusal") or next(_causes(plan, variables), None)
    return {**plan, "refusal": refusal} if refusal else dict(plan)


def misspelt_wishes(variables: Variables) -> list[str]:
    return list(_near_misses(variables, _WISHES))


def slice_names(variables: Variables) -> set[str]:
    """The names in the layouts of all hosts of the inventory, in lower case."""
    names: set[str] = set()
    for host in (variables, *map(Variables, variables.as_given["hostvars"].values())):
        with suppress(Invalid):
            names.update(_names_in(layout_from_text(host.get("mig_layout"))))
    return names


def _causes(plan: Mapping[str, Any], variables: Variables) -> Iterator[str]:
    for name in plan.get("schedulers") or ():
        switch = str(BY_NAME[name].variable)
        if (variables.get(switch) is None or not clean(variables[switch])) and name not in to_plan(variables):
            yield (
                f"{_SCHEDULERS[name]} hands out this host's GPUs, and `{switch}` is not set, so a job could lose its "
                f"device. Add `{switch}: true` to the host's variables, or `{switch}: false` if you drain it yourself."
            )
    if plan.get("lost") and variables.get(ENTRY) not in (None, FIRST.name):
        yield f"An earlier run has lost the {plan['lost']}. Run `apply` or the role mig, which put that back."
    if plan.get("disruptive"):
        yield from (f"{miss}, so it guards nothing. Correct that name." for miss in _near_misses(variables, _GUARDS))


def _near_misses(variables: Variables, names: tuple[str, ...]) -> Iterator[str]:
    given = {folded(name): name for name in variables.as_given if variables.as_given[name] and name[0] != "_"}
    for name in (name for name in names if not variables.as_given.get(name)):
        if other := name if name in given else nearly(name, given, _LIKENESS):
            yield f"`{given[other]}` is set and `{name}` is not"


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from (folded(item) for key, item in value.items() if folded(key) == "name")
    for item in value.values() if isinstance(value, Mapping) else value if isinstance(value, (list, tuple)) else ():
        yield from _names_in(item)
