"""The boot job that restores the stored layout."""

from __future__ import annotations

from functools import partial
from typing import Any, Mapping, Sequence

from ..boot_job import log, wait_for
from ..errors import DriverError, GpuError
from ..records import Record, host_lock
from .driver import Driver
from .goals import layout_goals
from .holders import BusyRule
from .layout import parse_layout
from .model import Gpu
from .nvml import session
from .planner import Plan, plan_gpu

RECORD = Record("boot/mig", version=1)


def main(stored: Mapping[str, Any]) -> None:
    """Restore each GPU on its own, so that one that is missing or broken does not stop the others."""
    wait_for(_probe)
    problems = []
    with host_lock(), session() as nvml:
        driver = Driver(nvml)
        found = {}
        for index in driver.indexes():
            try:
                gpu = driver.read(index)
                found[gpu.pci_address] = gpu
            except GpuError as error:
                problems.append(str(error))
        for entry in stored["layout"]:
            (address,) = entry["gpus"]
            try:
                if address not in found:
                    raise DriverError(f"The GPU at {address} is missing, so its layout was not restored.")
                _restore(driver, BusyRule().mark(list(found.values())), address, entry)
            except GpuError as error:
                problems.append(str(error))
    if problems:
        raise DriverError("\n".join(problems))


def _probe() -> None:
    with session() as nvml:
        if not Driver(nvml).indexes():
            raise DriverError("The driver sees no GPU.")


def _restore(driver: Driver, gpus: Sequence[Gpu], address: str, entry: Mapping[str, Any]) -> None:
    from .executor import Execution  # Not needed, and so not compiled, when a run only compares the record.

    gpu = next(gpu for gpu in gpus if gpu.pci_address == address)
    replan = partial(_plan, entry)
    if gpu.supported or "instances" in entry:
        plan = replan(gpu)
        execution = Execution(driver, leave_pending=False)
        execution.run([plan] if plan.steps else [], replan)
        log(f"{gpu.label}: restored in {len(execution.done)} steps")


def _plan(entry: Mapping[str, Any], gpu: Gpu) -> Plan:
    return plan_gpu(gpu, layout_goals(parse_layout([entry]), [gpu])[gpu.index])
