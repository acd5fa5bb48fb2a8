"""The releases, installed as their users have them. The upgrade tests start from them."""

import os
import subprocess
import sys
from pathlib import Path

COMMITS = {
    "1.0.0": "6596f558e880464bbc07dce19232db8feca7feb4",
    "1.1.0": "1b559d06362ea58c7b15a72e3aa0adf38eec5fc5",
    "1.2.0": "1f58bedcde33aa964e559a3dcc461e1319745753",
    "1.3.0": "d36d2d6af422193d69f04e6817d2bea886cd914a",
}
LATEST = list(COMMITS)[-1]
PROJECT = Path(__file__).resolve().parents[2]


def galaxy(*arguments, cwd):
    environment = {**os.environ, "ANSIBLE_HOME": str(cwd / ".ansible"), "ANSIBLE_COLLECTIONS_PATH": str(cwd)}
    command = [Path(sys.executable).with_name("ansible-galaxy"), "collection", *arguments]
    subprocess.run(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, check=True)


def install_release(folder, version=LATEST):
    """Build and install it under an empty folder, and return the value for ANSIBLE_COLLECTIONS_PATH."""
    source, installed = folder / "source", folder / "installed"
    source.mkdir()
    installed.mkdir()
    archive = subprocess.run(["git", "archive", COMMITS[version]], cwd=PROJECT, stdout=subprocess.PIPE, check=False)
    if archive.returncode:
        raise RuntimeError(f"git cannot export the release {version}. In a shallow clone, run `git fetch --unshallow`.")
    subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
    galaxy("build", "--output-path", folder, cwd=source)
    galaxy("install", *folder.glob("*.tar.gz"), cwd=installed)
    return str(installed)
