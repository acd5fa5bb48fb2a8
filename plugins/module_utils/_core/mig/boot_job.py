"""The boot job that restores the stored layout."""

from __future__ import annotations

from functools import partial
from typing import Any, Mapping, Sequence

from .. import exclusion
from ..boot_job import log, wait_for
from ..errors import DriverError, GpuError
from ..holders.rule import BusyRule
from ..records import Record, host_lock
from .driver import Driver, require_gpus
from .goals import layout_goals
from .holders import Watch
from .layout import parse_layout
from .model import Gpu
from .nvml import session
from .planner import Plan, plan_gpu
from .slice_names import store as store_names

RECORD = Record("boot/mig", version=1)


def main(stored: Mapping[str, Any]) -> None:
    """Restore each GPU on its own, so that one that is missing or broken does not stop the others."""
    wait_for(require_gpus)
    with host_lock(), session() as nvml:
        driver = Driver(nvml)
        gpus, errors = driver.readable()
        problems = list(map(str, errors))
        for entry in stored["layout"]:
            try:
                _restore(driver, gpus, entry)
            except GpuError as error:
                problems.append(str(error))
    if problems:
        raise DriverError("\n".join(problems))


def _restore(driver: Driver, gpus: Sequence[Gpu], entry: Mapping[str, Any]) -> None:
    from .executor import Execution  # Not needed, and so not compiled, when a run only compares the record.

    (address,) = entry["gpus"]
    gpu = next((gpu for gpu in gpus if gpu.pci_address == address), None)
    if gpu is None:
        if not exclusion.may_be_missing([address], gpus):
            raise DriverError(f"The GPU at {address} is missing, so its layout was not restored.")
    elif (gpu.supported or "instances" in entry) and not exclusion.is_excluded(gpu):
        replan = partial(_plan, entry)
        plan = replan(gpu)
        execution = Execution(driver, Watch(driver, BusyRule(), gpus), replan)
        execution.run([plan] if plan.steps else [])
        for error in execution.busy.values():
            raise error
        store_names([replan(driver.read(gpu.index)).after])
        log(f"{gpu.label}: restored in {len(execution.done)} steps")


def _plan(entry: Mapping[str, Any], gpu: Gpu) -> Plan:
    return plan_gpu(gpu, layout_goals(parse_layout([entry]), [gpu])[gpu.index])
