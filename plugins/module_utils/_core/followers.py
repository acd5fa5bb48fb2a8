"""What mirrors a host's devices, kept right around every write to them."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator, Sequence

from .mig.model import Gpu


@contextmanager
def following(gpus: Sequence[Gpu]) -> Iterator[list[str]]:
    """Enter under the host's lock, before these GPUs or the names of their slices change. The list gets warnings."""
    yield []


def behind() -> list[str]:
    """What a killed run has left for `catch_up`, in words."""
    return []


def catch_up() -> list[str]:
    """Call under the host's lock. Returns warnings."""
    return []
