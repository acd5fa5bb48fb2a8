"""What adopt learns on one host."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Iterator, Mapping

from ..base.errors import GpuError, host_fault, problems_of


@dataclass
class Found:
    given: Mapping[str, Any]  # What the inventory sets already. It wins, and is not written again.
    variables: dict[str, Any] = field(default_factory=dict)
    obstacles: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def propose(self, **variables: Any) -> None:
        self.variables.update({name: value for name, value in variables.items() if name not in self.given})

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        """Note an error as an obstacle and go on, so that one fault does not hide the next."""
        try:
            yield
        except (GpuError, OSError) as error:
            self.obstacles += problems_of(host_fault(error))
