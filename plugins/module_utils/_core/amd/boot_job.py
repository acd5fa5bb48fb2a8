"""The boot job that restores the stored compute modes."""

from __future__ import annotations

from functools import partial
from typing import Any, Collection, Mapping

from ..base.errors import DriverError, GpuError
from ..base.records import host_lock
from ..containers.kept_specs import renewed_at_boot
from ..gpus.exclusion import Exclusion
from ..run import boot_records
from ..run.boot_job import log, wait_for
from . import driver
from .cdi import renew, withdraw
from .executor import execute
from .holders import amd_rule
from .layout import parse_layout
from .planner import make_plan

RECORD = boot_records.AMD

# amdgpu brings its GPUs up one after another.
DRIVER_WAIT_SECONDS = 180


def main(stored: Mapping[str, Any]) -> None:
    """Restore each GPU on its own, so that one that is missing or broken does not stop the others."""

    problems = []
    try:
        wait_for(partial(_probe, stored["compute"]), DRIVER_WAIT_SECONDS)
    except DriverError as error:
        problems.append(str(error))
    with renewed_at_boot(renew), host_lock():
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
    plan = make_plan(parse_layout({"gpus": [address], "compute": mode}), cards, Exclusion.stored())
    withdraw([switch.card for switch in plan.switches], restoring=True)
    execute(plan.switches, cards, amd_rule())
    log(f"{address}: {mode}")
