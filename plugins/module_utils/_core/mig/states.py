"""GPUs as the history holds them, by PCI address."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any, Collection, Iterable

from ..base.errors import GpuError
from ..nvidia.driver import Driver
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml
from ..run.parts import MIG, GpuState
from ..settings.driver import read_settings
from .layout import describe_layout


def mig_states(gpus: Iterable[Gpu]) -> dict[str, GpuState]:
    return {gpu.pci_address: GpuState(index=gpu.index, model=gpu.name, parts=_mig_part(gpu)) for gpu in gpus}


def nvidia_states(nvml: Nvml, addresses: Collection[str]) -> dict[str, GpuState]:
    """What cannot be read is left out. ECC and a mode count from their request on."""
    driver, states = Driver(nvml), {}
    for index in driver.indexes():
        with suppress(GpuError):
            gpu = driver.identify(index)
            if gpu.pci_address in addresses:
                states.update(mig_states([replace(driver.with_contents(gpu), enabled=gpu.pending)]))
                states[gpu.pci_address]["parts"].update(read_settings(nvml, gpu).as_parts())
    return states


def _mig_part(gpu: Gpu) -> dict[str, Any]:
    (entry,) = describe_layout([gpu])
    return {MIG: {key: value for key, value in entry.items() if key != "gpus"}} if gpu.supported else {}
