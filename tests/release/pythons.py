"""Finds a Python of a given version, or installs one."""

import fcntl
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path


def find_python(version, downloads):
    """Prefer conda-forge's, installed under `downloads`: it needs a third less time than one that pyenv has built."""
    name = f"python{version}"
    for candidate in filter(None, (_from_conda(version, downloads), shutil.which(name), *_in_pyenv(version))):
        # A pyenv shim is on PATH even where it cannot run, and Debian's Python may lack what venv needs.
        probe = [candidate, "-c", "import ctypes, ensurepip, ssl, sys; print(sys.executable)"]
        answer = subprocess.run(probe, capture_output=True, text=True, check=False)
        if answer.returncode == 0:
            return Path(answer.stdout.strip()).resolve()
    raise SystemExit(f"Python {version} is needed. Put {name} on PATH, install it with pyenv, or get micromamba.")


@contextmanager
def setup_lock(folder):
    """Checks that run side by side share what is installed in this folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _from_conda(version, downloads):
    prefix = downloads / f"python{version}"
    program = prefix / "bin" / f"python{version}"
    with setup_lock(downloads):
        if not program.exists() and shutil.which("micromamba"):
            channel = ["--override-channels", "--channel", "conda-forge"]
            command = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, *channel, f"python={version}"]
            subprocess.run(command, env={**os.environ, "MAMBA_ROOT_PREFIX": str(downloads / "micromamba")}, check=False)
    return shutil.which(program)


def _in_pyenv(version):
    if not shutil.which("pyenv"):
        return []
    root = subprocess.check_output(["pyenv", "root"], text=True).strip()
    return sorted(Path(root).glob(f"versions/{version}.*/bin/python{version}"), reverse=True)
