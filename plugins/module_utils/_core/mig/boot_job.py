"""The boot job that restores the stored layout."""

from __future__ import annotations

from functools import partial
from typing import Any, Mapping, Sequence

from ..base import driver_root
from ..containers.kept_specs import renewed_at_boot
from ..containers.nvidia_specs import renew, withdraw
from ..gpus.exclusion import Exclusion
from ..holders.nvidia import Watch
from ..holders.rule import BusyRule
from ..nvidia.at_boot import restore_each
from ..nvidia.driver import Driver
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml
from ..nvidia.slice_names import store as store_names
from ..run import boot_records
from ..run.boot_job import log
from .executor import Execution
from .goals import layout_goals
from .layout import parse_layout
from .planner import Plan, plan_gpu

RECORD = boot_records.MIG


def main(stored: Mapping[str, Any]) -> None:

    entries = ((entry["gpus"][0], entry) for entry in stored["layout"])
    changed: list[Gpu] = []
    try:
        with renewed_at_boot(renew):
            restore_each("layout", entries, stored["models"], partial(_restore, changed))
    finally:
        if changed and driver_root.find():
            _offer_to_pods()


def _offer_to_pods() -> None:
    """The kubelet is running, so its device plugin may have read the GPUs before the slices were back."""
    from ..nvidia.device_plugin import reload_device_plugin
    from ..nvidia.devices import make_slice_nodes

    try:
        make_slice_nodes()
    finally:
        for pid in reload_device_plugin():
            log(f"The device plugin (pid {pid}) was told to read the GPUs again.")


def _restore(changed: list[Gpu], nvml: Nvml, gpus: Sequence[Gpu], gpu: Gpu, entry: Mapping[str, Any]) -> None:

    if not gpu.supported and "instances" not in entry:
        return
    if gpu.instances and driver_root.find():
        log(f"{gpu.label}: left as it is, since its slices outlasted the driver's container")
        return
    driver, replan = Driver(nvml), partial(_plan, entry)
    plan = replan(gpu)
    if plan.steps:
        changed.append(gpu)
        withdraw([gpu], restoring=True)  # A spec in /etc outlasts the slices that it names.
    execution = Execution(driver, Watch(driver, BusyRule(), gpus), replan)
    execution.run([plan] if plan.steps else [])
    for error in execution.busy.values():
        raise error
    store_names([replan(driver.read(gpu.index)).after])
    log(f"{gpu.label}: restored in {len(execution.done)} steps")


def _plan(entry: Mapping[str, Any], gpu: Gpu) -> Plan:
    return plan_gpu(gpu, layout_goals(parse_layout([entry]), [gpu], Exclusion())[gpu.index])
