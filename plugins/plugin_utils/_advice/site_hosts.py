"""The hosts of a run of advise, as their variables and their tasks' results describe them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.values import switch
from ...module_utils._core.slurm.gres import parse_renames
from .._fleet_facts import Entry
from .._fleet_reading import Reading
from .._variables import Variables


@dataclass(frozen=True)
class SiteHost:
    name: str
    gpus: Sequence[Entry]
    node: str = ""  # Its name in Slurm.
    scheduler: str = ""
    renames: Mapping[str, Any] = field(default_factory=dict)
    on_demand: Mapping[str, Sequence[str]] = field(default_factory=dict)
    cpus: int | None = None
    memory_mib: int | None = None
    changed: float = 0  # When a run last changed its GPUs.

    @property
    def offered(self) -> list[Entry]:
        return [gpu for gpu in self.gpus if not gpu.get("excluded")]


def site_host(reading: Reading, variables: Variables) -> SiteHost:
    """A site that tries advise first has set no switch yet, so the host's own word on its scheduler counts too."""
    found = variables.as_given.get("_fleet_host") or {}
    try:
        switched = [name for name in ("slurm", "kubernetes") if switch(variables, f"gpu_{name}")]
        return SiteHost(
            name=reading.host,
            gpus=reading.gpus,
            node=variables.text("slurm_gres_node_name") or variables["inventory_hostname_short"],
            scheduler=next(iter([*switched, *found.get("schedulers", ())]), ""),
            renames=parse_renames(variables.get("slurm_gres_types")),
            on_demand=reading.on_demand,
            cpus=found.get("cpus"),
            memory_mib=found.get("memory_mib"),
            changed=(reading.last_change or {}).get("ended") or 0,
        )
    except Invalid as error:
        raise Invalid(f"{reading.host}: {error}") from None
