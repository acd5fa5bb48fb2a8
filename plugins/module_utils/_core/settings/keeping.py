"""Carry a GPU's settings, whoever made them, through the reset that a change of the MIG mode can be."""

from __future__ import annotations

from contextlib import contextmanager, suppress
from typing import Callable, Iterator, Sequence

from ..base.errors import GpuError
from ..nvidia.driver import Driver
from ..nvidia.model import Gpu
from ..nvidia.nvml import NEEDS_RESET, Nvml, NvmlError
from .driver import read_settings
from .executor import write_checked
from .model import Settings, Write
from .planner import VOLATILE


@contextmanager
def keeping_settings(nvml: Nvml, gpus: Sequence[Gpu], announce: Callable[[str], None]) -> Iterator[list[str]]:
    """Afterwards, also after a failure, the list has a warning for each GPU whose settings are lost."""
    found: list[Settings] = []
    warnings: list[str] = []
    for gpu in gpus:
        with suppress(GpuError):  # A layout does not depend on them.
            found.append(read_settings(nvml, gpu))
    try:
        yield warnings
    finally:
        for before in found:
            try:
                _restore(nvml, before, announce)
            except GpuError as error:
                warnings.append(f"The settings of {before.gpu.label} did not outlast its change of mode. {error}")


def _restore(nvml: Nvml, before: Settings, announce: Callable[[str], None]) -> None:
    try:
        now = read_settings(nvml, Driver(nvml).identify(before.gpu.index))
    except NvmlError as error:
        if error.code == NEEDS_RESET:  # The reset is still to come.
            return
        raise
    for key in VOLATILE:
        values = now.requested(key), before.requested(key)
        if None not in values and values[0] != values[1]:
            write_checked(nvml, Write(now.gpu, key, *values), announce)
