"""Files and programs of the managed host."""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Sequence

from .errors import DriverError

# Ours and that of the programs that we run, since Slurm, Docker and their users must read what we write.
UMASK = 0o022


def host_path(path: str) -> Path:
    """Locate an absolute path of the host, whose root may be mounted at `SLICEWISE_ROOT`."""
    return Path(os.environ.get("SLICEWISE_ROOT") or "/", path.lstrip("/"))


def read_text(path: Path) -> str | None:
    """Read a /proc or /sys file, which may vanish or refuse at any time."""
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return None


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Replace a file so that a kill or a power cut leaves the old content or the new."""
    try:
        make_folder(path.parent)
        _replace(path, content, mode)
    except OSError as error:
        # A full disk names no file, and other errors name the draft.
        raise OSError(error.errno, error.strerror, str(path)) from None


def make_folder(path: Path) -> None:
    """Make a folder and its missing parents, open to all whatever the umask."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        path.chmod(0o755)


def _replace(path: Path, content: bytes, mode: int) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def run(argv: Sequence[str], timeout: float = 120) -> subprocess.CompletedProcess[str]:
    """Run a program found on PATH. The caller checks its exit status."""
    try:
        # Not the module's run_command, since this also runs at boot, without Ansible.
        return subprocess.run(  # pylint: disable=ansible-bad-function
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "LC_ALL": "C"},
            timeout=timeout,
            check=False,
        )
    except FileNotFoundError:
        raise DriverError(f"{argv[0]} is not installed on this host, or is not on PATH.") from None
    except subprocess.TimeoutExpired:
        raise DriverError(f"`{' '.join(argv)}` did not finish within {timeout:g} seconds.") from None
