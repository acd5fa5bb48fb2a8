"""What the facts find of one vendor's GPUs."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from ..base.errors import DriverError
from .dead_gpus import DeadGpu


class Listing(NamedTuple):
    gpus: list[dict[str, Any]]
    dead: Sequence[DeadGpu] = ()
    error: str = ""  # What is wrong with the GPUs that are not excluded.

    def complete(self) -> list[dict[str, Any]]:
        """The entries, for a caller that must not miss a GPU."""
        if self.error:
            raise DriverError(self.error)
        return self.gpus
