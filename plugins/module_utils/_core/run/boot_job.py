"""What every boot job runs on. Each is `RECORD` and `main` in the `boot_job` file of a subpackage."""

from __future__ import annotations

import os
import sys
from typing import Any, Callable, TextIO, TypeVar

from ..base import driver_root
from ..base.errors import DriverError, DriverNotReady, GpuError
from ..base.host import UMASK
from ..base.records import Record
from ..base.waiting import attempts
from .boot_records import last_arrival

DRIVER_WAIT_SECONDS = 60

Result = TypeVar("Result")


def log(line: object, stream: TextIO | None = None) -> None:
    """Write to the unit's journal. At boot there is no module to log through."""
    print(line, file=stream)  # pylint: disable=ansible-bad-function


def wait_for(attempt: Callable[[], Result], seconds: float = DRIVER_WAIT_SECONDS) -> Result:
    """Retry while the driver is still loading, for a bounded time."""
    for _attempt in attempts(seconds):
        try:
            return attempt()
        except DriverNotReady:
            raise  # It needs the kubelet, which waits for us.
        except DriverError as error:
            last = error
    raise DriverError(f"Gave up after {seconds:g} seconds. {last}")


def run_job(record: Record, job: Callable[[dict[str, Any]], None]) -> int:
    """Be the boot program: run the job on its record, if there is one, and return the exit status."""
    os.umask(UMASK)
    try:
        content = record.read()
        if content is not None and _is_due(record):
            job(content)
    except DriverNotReady:
        log("The driver comes in a container, and is not ready. This unit runs again once it is.")
    except (GpuError, OSError) as error:
        log(error, sys.stderr)
        return 1
    return 0


def _is_due(record: Record) -> bool:
    """Several files announce one arrival, and some are written again later, perhaps in the middle of a run."""
    arrival = driver_root.arrival()
    if arrival is None:
        return True
    is_new = last_arrival(record).read() != {"arrival": arrival}
    last_arrival(record).write({"arrival": arrival})
    return is_new
