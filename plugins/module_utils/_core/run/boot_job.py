"""What every boot job runs on. Each is `RECORD` and `main` in the `boot_job` file of a subpackage."""

from __future__ import annotations

import os
import sys
import time
from typing import Any, Callable, TextIO, TypeVar

from ..base.errors import DriverError, GpuError
from ..base.host import UMASK
from ..base.records import Record
from ..gpus import exclusion

DRIVER_WAIT_SECONDS = 60

Result = TypeVar("Result")


def log(line: object, stream: TextIO | None = None) -> None:
    """Write to the unit's journal. At boot there is no module to log through."""
    print(line, file=stream)  # pylint: disable=ansible-bad-function


def wait_for(attempt: Callable[[], Result], seconds: float = DRIVER_WAIT_SECONDS) -> Result:
    """Retry while the driver is still loading, for a bounded time."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except DriverError as error:
            if time.monotonic() >= deadline:
                raise DriverError(f"Gave up after {seconds:g} seconds. {error}") from None
            time.sleep(1)


def run_job(record: Record, job: Callable[[dict[str, Any]], None]) -> int:
    """Be the boot program: run the job on its record, if there is one, and return the exit status."""
    os.umask(UMASK)
    try:
        exclusion.exclude((exclusion.RECORD.read() or {}).get("gpus"))
        content = record.read()
        if content is not None:
            job(content)
    except (GpuError, OSError) as error:
        log(error, sys.stderr)
        return 1
    return 0
