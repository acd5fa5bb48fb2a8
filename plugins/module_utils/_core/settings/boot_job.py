"""The boot job that restores the stored settings."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from .. import exclusion
from ..boot_job import log, wait_for
from ..errors import DriverError, GpuError
from ..mig.driver import Driver, require_gpus
from ..mig.model import Gpu
from ..mig.nvml import Nvml, session
from ..records import Record, host_lock
from .driver import read_settings
from .executor import written
from .planner import make_plan

RECORD = Record("boot/settings", version=1)


def main(stored: Mapping[str, Any]) -> None:
    """Restore each setting on its own, so that one that a new card refuses does not stop the others."""
    wait_for(require_gpus)
    with host_lock(), session() as nvml:
        gpus, errors = Driver(nvml).readable()
        problems = list(map(str, errors))
        for address, values in stored["settings"].items():
            for key, value in values.items():
                try:
                    _restore(nvml, gpus, address, key, value)
                except GpuError as error:
                    problems.append(str(error))
    if problems:
        raise DriverError("\n".join(dict.fromkeys(problems)))


def _restore(nvml: Nvml, gpus: Sequence[Gpu], address: str, key: str, value: Any) -> None:
    gpu = next((gpu for gpu in gpus if gpu.pci_address == address), None)
    if gpu is None:
        if not exclusion.may_be_missing([address], gpus):
            raise DriverError(f"The GPU at {address} is missing, so its settings were not restored.")
    elif not exclusion.is_excluded(gpu):
        plan = make_plan([read_settings(nvml, gpu)], {gpu.index: {key: value}}, {}, must_last=False)
        with written(nvml, plan.writes, log):
            pass
