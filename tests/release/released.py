"""The last release, installed as its users have it. The upgrade tests start from it."""

import os
import subprocess
import sys
from pathlib import Path

COMMIT = "6596f558e880464bbc07dce19232db8feca7feb4"
PROJECT = Path(__file__).resolve().parents[2]


def galaxy(*arguments, cwd):
    environment = {**os.environ, "ANSIBLE_HOME": str(cwd / ".ansible"), "ANSIBLE_COLLECTIONS_PATH": str(cwd)}
    command = [Path(sys.executable).with_name("ansible-galaxy"), "collection", *arguments]
    subprocess.run(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, check=True)


def install_release(folder):
    """Build and install it under an empty folder, and return the value for ANSIBLE_COLLECTIONS_PATH."""
    source, installed = folder / "source", folder / "installed"
    source.mkdir()
    installed.mkdir()
    archive = subprocess.run(["git", "archive", COMMIT], cwd=PROJECT, stdout=subprocess.PIPE, check=False)
    if archive.returncode:
        raise RuntimeError(f"git cannot export the release {COMMIT}. In a shallow clone, run `git fetch --unshallow`.")
    subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
    galaxy("build", "--output-path", folder, cwd=source)
    galaxy("install", *folder.glob("*.tar.gz"), cwd=installed)
    return str(installed)
