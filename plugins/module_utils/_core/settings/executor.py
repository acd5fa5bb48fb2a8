"""Make a plan's writes, read each back, and undo all of them if one fails."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import replace
from typing import Callable, Iterator, Sequence

from ..base.errors import DriverError, GpuError, host_fault, undoing_failed
from ..nvidia.nvml import Nvml
from .driver import read_settings, write_setting
from .model import Write, in_words


@contextmanager
def written(nvml: Nvml, writes: Sequence[Write], announce: Callable[[str], None]) -> Iterator[None]:
    """A failure in the block undoes the writes too."""
    begun: list[Write] = []
    try:
        for write in writes:
            begun.append(write)
            write_checked(nvml, write, announce)
        yield
    except (GpuError, OSError) as error:
        left = list(_undo(nvml, begun, announce))
        outcome = undoing_failed(left) if left else "The settings are as they were."
        raise DriverError(str(host_fault(error)), outcome, changed=bool(left), undone=not left, left=left) from None


def write_checked(nvml: Nvml, write: Write, announce: Callable[[str], None]) -> None:
    announce(str(write))
    try:
        write_setting(nvml, write.gpu, write.key, write.after)
    except GpuError as error:
        raise DriverError(f"Could not {write}: {error}") from None
    found = read_settings(nvml, write.gpu).requested(write.key)
    if found != write.after:
        raise DriverError(f"The driver reported success when asked to {write}, but it is {in_words(found)}.")


def _undo(nvml: Nvml, begun: Sequence[Write], announce: Callable[[str], None]) -> Iterator[str]:
    """Yield what is left to do. A write that reported failure may have taken effect."""
    for write in reversed(begun):
        back = replace(write, before=write.after, after=write.before)
        try:
            if read_settings(nvml, write.gpu).requested(write.key) != write.before:
                write_checked(nvml, back, announce)
        except GpuError:
            yield str(back)
