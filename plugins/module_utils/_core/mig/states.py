"""GPUs as the history holds them, by PCI address."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any, Collection, Iterable

from ..base.errors import GpuError
from ..nvidia.driver import Driver
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml, optional_session
from ..run.parts import MIG, GpuState
from ..settings.driver import read_settings
from ..settings.model import ECC, KEYS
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
                settings = read_settings(nvml, gpu)
                values = {key: settings.ecc_pending if key == ECC else settings.spelled(key) for key in KEYS}
                states[gpu.pci_address]["parts"].update({key: one for key, one in values.items() if one is not None})
    return states


def all_states(addresses: Collection[str]) -> dict[str, GpuState]:
    from ..amd import driver as amd_driver  # A host compiles what it imports.
    from ..amd.states import amd_states

    states: dict[str, GpuState] = {}
    with suppress(GpuError), optional_session() as nvml:
        states.update(nvidia_states(nvml, addresses) if nvml else {})
    with suppress(GpuError):
        states.update(amd_states(amd_driver.snapshot()) if set(addresses) - set(states) else {})
    return {address: state for address, state in states.items() if address in addresses}


def _mig_part(gpu: Gpu) -> dict[str, Any]:
    (entry,) = describe_layout([gpu])
    return {MIG: {key: value for key, value in entry.items() if key != "gpus"}} if gpu.supported else {}
