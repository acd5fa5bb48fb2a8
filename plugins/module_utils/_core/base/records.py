"""What the collection keeps on a host between runs, and the lock that orders those runs."""

from __future__ import annotations

import fcntl
import json
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, Callable, Dict, Iterator, Mapping

from .errors import Busy, DriverError
from .host import host_path, write_atomically
from .waiting import wait_until

STATE_FOLDER = "/var/lib/slicewise"
LOCK_FILE = "/run/slicewise.lock"
LOCK_WAIT_SECONDS = 300

Migration = Callable[[Dict[str, Any]], Dict[str, Any]]


class Record:
    """A JSON file whose `version` names its format. `migrations[n]` turns the content of version n into n + 1."""

    def __init__(
        self, name: str, version: int, migrations: Mapping[int, Migration] | None = None, folder: str = STATE_FOLDER
    ) -> None:
        self.name = name
        self._folder = folder
        self.version = version
        self._migrations = migrations or {}
        if set(self._migrations) != set(range(1, version)):
            raise ValueError(f"Version {version} of the record {name} needs one migration from each earlier version.")

    @property
    def path(self) -> Path:
        return host_path(f"{self._folder}/{self.name}.json")

    def read(self) -> dict[str, Any] | None:
        """Return the content in the current format, or None if nothing is recorded. The file stays as it is."""
        try:
            content = json.loads(self.path.read_bytes())
            return self._migrated(content.pop("version"), content)
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise DriverError(f"{self.path} is damaged ({error!r}). Repair or delete it.") from None

    def _migrated(self, version: Any, content: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(version, int) or version < 1:
            raise ValueError(f"no release writes version {version!r}")
        if version > self.version:
            raise DriverError(
                f"{self.path} has format version {version}, from a later release of slicewise.gpu. This release "
                f"reads up to version {self.version}. Upgrade the collection."
            )
        for step in range(version, self.version):
            content = self._migrations[step](content)
        return content

    def write(self, content: dict[str, Any]) -> None:
        text = json.dumps({"version": self.version, **content}, indent=2)
        write_atomically(self.path, f"{text}\n".encode())

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


@contextmanager
def host_lock(reading: bool = False) -> Iterator[None]:
    """Keep two runs, or a run and a boot unit, from changing the host at once. A kill releases it."""
    path = host_path(LOCK_FILE)
    try:
        if not reading:
            path.parent.mkdir(exist_ok=True)
            path.touch(mode=0o600)
        file = path.open("rb")
    except (PermissionError, FileNotFoundError):
        file = None  # There is nothing to guard. Without root, the driver's own refusal explains more.
    if file is None:
        yield
        return
    with file:
        if not wait_until(partial(_try_lock, file, reading), LOCK_WAIT_SECONDS, pause=0.2):
            raise Busy(f"Another run has held {path} for {LOCK_WAIT_SECONDS} seconds. Let it end.")
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # A child that hangs in the driver has the file open too.


def _try_lock(file: IO[bytes], reading: bool) -> bool:
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if reading else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
