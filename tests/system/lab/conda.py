"""Programs from conda-forge that Debian lacks, fetched once and cached."""

import fcntl
import hashlib
import shutil
import tempfile
from pathlib import Path

from .commands import LabError, run
from .image import cache_folder


def prefix(packages):
    """The folder that holds these packages, without their dependencies."""
    folder = cache_folder() / f"conda-{hashlib.sha256(' '.join(sorted(packages)).encode()).hexdigest()[:12]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.parent / "conda.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            _fetch(packages, folder)
    return folder


def _fetch(packages, folder):
    if not shutil.which("micromamba"):
        raise LabError(f"Put micromamba on the PATH. The lab needs it once, to fetch {', '.join(packages)}.")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        unfinished = Path(scratch) / "prefix"
        places = ["--root-prefix", Path(scratch) / "root", "--prefix", unfinished]
        source = ["--override-channels", "--channel", "conda-forge"]
        run("micromamba", "create", "--yes", "--no-deps", *places, *source, *packages)
        unfinished.rename(folder)
