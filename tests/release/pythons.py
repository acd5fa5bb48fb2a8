"""Finds a Python of a given version, or installs one."""

import os
import shutil
import subprocess
from pathlib import Path


def find_python(version, downloads):
    """Look on PATH and in pyenv, then install from conda-forge into the folder `downloads`."""
    name = f"python{version}"
    prefix = downloads / name
    for candidate in filter(None, (shutil.which(name), *_in_pyenv(version), shutil.which(prefix / "bin" / name))):
        # A pyenv shim is on PATH even where it cannot run, and Debian's Python may lack what venv needs.
        probe = [candidate, "-c", "import ctypes, ensurepip, ssl, sys; print(sys.executable)"]
        answer = subprocess.run(probe, capture_output=True, text=True, check=False)
        if answer.returncode == 0:
            return Path(answer.stdout.strip()).resolve()
    if not shutil.which("micromamba"):
        raise SystemExit(f"Python {version} is needed. Put {name} on PATH, install it with pyenv, or get micromamba.")
    channel = ["--override-channels", "--channel", "conda-forge"]
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, *channel, f"python={version}"]
    subprocess.run(command, env={**os.environ, "MAMBA_ROOT_PREFIX": str(downloads / "micromamba")}, check=True)
    return prefix / "bin" / name


def _in_pyenv(version):
    if not shutil.which("pyenv"):
        return []
    root = subprocess.check_output(["pyenv", "root"], text=True).strip()
    return sorted(Path(root).glob(f"versions/{version}.*/bin/python{version}"), reverse=True)
