"""Waiting for the cluster."""

from __future__ import annotations

import time
from typing import Callable

from .api import ApiError

_QUICKEST_POLL = 0.5
_SLOWEST_POLL = 5


def wait(obstacle: Callable[[], str | None], seconds: float) -> str | None:
    """Ask until nothing is in the way, and give what still is when the time is up."""
    began = time.monotonic()
    while True:
        try:
            found = obstacle()
        except ApiError as error:
            if not error.is_transient:
                raise
            found = str(error).rstrip(".")
        waited = time.monotonic() - began
        if not found or waited >= seconds:
            return found
        time.sleep(min(max(_QUICKEST_POLL, waited / 10), _SLOWEST_POLL, seconds - waited))
