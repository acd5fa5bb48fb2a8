"""The one wait loop."""

from __future__ import annotations

import time
from itertools import repeat
from typing import Callable, Iterable, Iterator


def attempts(
    seconds: float, pause: float | Iterable[float] = 1.0, sleep: Callable[[float], None] | None = None
) -> Iterator[None]:
    """Yield at once and after each pause, until the time or the pauses run out."""
    deadline = time.monotonic() + seconds
    yield
    for length in repeat(pause) if isinstance(pause, (int, float)) else pause:
        left = deadline - time.monotonic()
        if left <= 0:
            return
        (sleep or time.sleep)(min(length, left))
        yield


def wait_until(condition: Callable[[], bool], seconds: float, pause: float = 1.0) -> bool:
    """Return whether the condition came true in time."""
    return any(condition() for _attempt in attempts(seconds, pause))
