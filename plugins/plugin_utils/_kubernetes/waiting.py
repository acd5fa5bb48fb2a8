"""Waiting for the cluster."""

from __future__ import annotations

from typing import Callable, Iterator

from ...module_utils._core.base.waiting import attempts
from .api import ApiError

_QUICKEST_POLL = 0.5
_SLOWEST_POLL = 5


def wait(obstacle: Callable[[], str | None], seconds: float) -> str | None:
    """Ask until nothing is in the way, and give what still is when the time is up."""
    for _attempt in attempts(seconds, _pauses()):
        try:
            found = obstacle()
        except ApiError as error:
            if not error.is_transient:
                raise
            found = str(error).rstrip(".")
        if not found:
            break
    return found


def _pauses() -> Iterator[float]:
    """Each is a tenth of those before it, within the bounds."""
    waited = 0.0
    while True:
        pause = min(max(_QUICKEST_POLL, waited / 10), _SLOWEST_POLL)
        waited += pause
        yield pause
