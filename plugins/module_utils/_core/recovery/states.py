"""The GPUs of both vendors as the history holds them, by PCI address."""

from __future__ import annotations

from contextlib import suppress
from typing import Collection

from ..amd import driver as amd_driver
from ..amd.states import amd_states
from ..base.errors import GpuError
from ..mig.states import nvidia_states
from ..nvidia.nvml import optional_session
from ..run.parts import GpuState


def all_states(addresses: Collection[str]) -> dict[str, GpuState]:
    states: dict[str, GpuState] = {}
    with suppress(GpuError), optional_session() as nvml:
        states.update(nvidia_states(nvml, addresses) if nvml else {})
    with suppress(GpuError):
        states.update(amd_states(amd_driver.snapshot()) if set(addresses) - set(states) else {})
    return {address: state for address, state in states.items() if address in addresses}
