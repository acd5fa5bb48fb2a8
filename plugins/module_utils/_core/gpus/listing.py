"""One vendor's GPUs, as entries of `ansible_facts.gpus`."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence, TypedDict

from ..base.errors import DriverError
from .dead_gpus import DeadGpu


class Links(TypedDict):
    pcie_generation: int | None
    pcie_width: int | None
    nvlinks: list[dict[str, Any]]


class GpuFacts(TypedDict):
    """The keys that a scheduler is told of. The module gpu_facts adds sensors and holders, and documents them all."""

    vendor: str
    index: int
    uuid: str | None
    name: str | None
    pci_address: str
    pci_id: str | None
    pci_subsystem_id: str | None
    minor: int | None
    memory_total_mib: int | None
    mig: dict[str, Any]
    devices: list[dict[str, Any]] | None  # None if the driver refuses to tell.
    excluded: bool
    numa_node: int | None
    cpu_affinity: list[int] | None
    links: Links


class Listing(NamedTuple):
    gpus: list[dict[str, Any]]
    dead: Sequence[DeadGpu] = ()
    error: str = ""  # What is wrong with the GPUs that are not excluded.

    def complete(self) -> list[dict[str, Any]]:
        """The entries, for a caller that must not miss a GPU."""
        if self.error:
            raise DriverError(self.error)
        return self.gpus
