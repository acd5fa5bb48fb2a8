"""The project as a fresh clone has it, with any edits that are not committed yet."""

import shutil
import subprocess
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]


def source_files():
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=PROJECT, text=True).split("\0")
    return sorted(name for name in names if (PROJECT / name).is_file())


def copy_source(destination):
    for name in source_files():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PROJECT / name, destination / name)
    return destination
