"""The input of the fleet's filters: the `gpus` facts of each host."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator, Mapping, Sequence

from ..module_utils._core.base.errors import Invalid
from ..module_utils._core.base.values import shown

Entry = Mapping[str, Any]
Fleet = Mapping[str, Sequence[Entry]]


def gpus_by_host(fleet: Any) -> Fleet:
    """Read a mapping from hosts to their GPUs, their facts or their variables. Hosts without facts have no GPUs."""
    if not isinstance(fleet, Mapping):
        raise Invalid(f"The input must map each host to its `ansible_facts.gpus`, as `hostvars` does: {shown(fleet)}.")
    found = {str(host): _gpus(host, fleet[host]) for host in fleet}
    if found and all(gpus is None for gpus in found.values()):
        raise Invalid("No host has `ansible_facts.gpus`. Run the gpu_facts module on the hosts first.")
    return {host: gpus or [] for host, gpus in found.items()}


@contextmanager
def reading_facts_of(host: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Invalid(f"The GPUs of {host} are not as the gpu_facts module gives them: {error!r}.") from None


def _gpus(host: str, value: Any) -> Sequence[Entry] | None:
    if isinstance(value, Mapping):
        value = value.get("ansible_facts", value).get("gpus")
    if value is not None and not isinstance(value, (list, tuple)):
        raise Invalid(f"The GPUs of {host} must be the list from the gpu_facts module, not {shown(value)}.")
    return None if value is None else list(value)
