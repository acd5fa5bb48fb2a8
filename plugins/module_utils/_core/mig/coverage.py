"""Which of a host's GPUs a request is about."""

from __future__ import annotations

from ..nvidia.model import Gpu
from .host_plan import HostPlan


def decided(host: HostPlan) -> list[str]:
    """The addresses of the GPUs whose slices it decides."""
    goals = ((gpu, host.goals[gpu.index]) for gpu in host.gpus if gpu.index in host.goals)
    return [gpu.pci_address for gpu, goal in goals if goal.choices or goal.unresolved or goal.enabled is False]


def differing(host: HostPlan) -> list[Gpu]:
    """The GPUs that differ from it, and those from which it takes a name."""
    indexes = {*host.busy, *(plan.before.index for plan in (*host.plans, *host.renamings))}
    names = {name for index in indexes for name in host.goals[index].names or ()}
    return [gpu for gpu in host.gpus if gpu.index in indexes or not names.isdisjoint(gpu.names)]
