"""The compute modes that a host restores at boot: what is stored, and the job that restores them."""

from __future__ import annotations

from functools import partial
from typing import Any, Collection, Mapping, Sequence

from ..boot import BootUnit, log, wait_for
from ..errors import DriverError, GpuError, Invalid
from ..records import host_lock
from . import driver
from .executor import execute
from .holders import Holders
from .layout import parse_layout
from .model import EXPORTER_UNITS, Card
from .planner import make_plan

# amdgpu brings its GPUs up one after another.
DRIVER_WAIT_SECONDS = 180

UNIT = BootUnit(
    name="amd",
    description="Restore the compute modes of the AMD GPUs",
    before=(
        "containerd.service",
        "crio.service",
        "docker.service",
        "kubelet.service",
        "podman-restart.service",
        "podman.service",
        "slurmd.service",
        *EXPORTER_UNITS,
    ),
)


def boot_content(
    cards: Sequence[Card], covered: Collection[str], stored: Mapping[str, Any] | None
) -> dict[str, Any] | None:
    """Record the live mode, never a wish, of the covered GPUs and of those that were recorded before."""
    recorded = stored["compute"] if stored else {}
    modes = {}
    for card in sorted(cards, key=lambda card: card.load_order):
        address = card.pci_address
        if card.partitionable and card.compute and not card.is_short:
            if address in covered or address in recorded:
                modes[address] = card.compute
        elif address in recorded and (card.partitionable or not card.has_driver):
            modes[address] = recorded[address]  # It is out of order now, and the next boot may bring it back.
    return {"gpus": [card.pci_address for card in cards], "compute": modes} if modes else None


def persist(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `amd_boot`."""
    content = None
    if options["state"] == "present":
        entries = parse_layout(options["layout"])
        cards, stored = driver.snapshot(), UNIT.record.read()
        UNIT.refuse_lost_gpus([card.pci_address for card in cards], stored)
        plan = make_plan(entries, cards)
        if plan.switches and not check_mode:
            raise Invalid(
                f"Only a layout that is in force is stored. First switch {', '.join(map(str, plan.switches))}."
            )
        content = boot_content(plan.outcome(cards), plan.modes, stored)
    return UNIT.converge(content, options["shipped"], check_mode)


def main(stored: Mapping[str, Any]) -> None:
    """Restore each GPU on its own, so that one that is missing or broken does not stop the others."""
    problems = []
    try:
        wait_for(partial(_probe, stored["compute"]), DRIVER_WAIT_SECONDS)
    except DriverError as error:
        problems.append(str(error))
    with host_lock():
        for address, mode in stored["compute"].items():
            try:
                _restore(address, mode)
            except GpuError as error:
                problems.append(str(error))
    if problems:
        raise DriverError("\n".join(problems))


def _probe(addresses: Collection[str]) -> None:
    """A GPU that is not on the PCI bus will not come, so it is not waited for."""
    # KFD is the last part of the driver to take a GPU on.
    late = [card.label for card in driver.snapshot() if card.pci_address in addresses and not card.in_kfd]
    if late:
        raise DriverError(f"amdgpu has not brought up {', '.join(late)}.")


def _restore(address: str, mode: str) -> None:
    cards = driver.snapshot()
    if all(card.pci_address != address for card in cards):
        raise DriverError(f"The GPU at {address} is missing, so it was not set to {mode}.")
    plan = make_plan(parse_layout({"gpus": [address], "compute": mode}), cards)
    Holders().refuse_if_busy(plan.switches)
    execute(plan.switches)
    log(f"{address}: {mode}")
