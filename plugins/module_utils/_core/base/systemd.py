"""The one wrapper of systemctl."""

from __future__ import annotations

import subprocess
from typing import Sequence

from .errors import DriverError
from .host import host_path, run

UNIT_FOLDER = "/etc/systemd/system"


def attempt(*arguments: str, timeout: float = 300) -> subprocess.CompletedProcess[str]:
    """Run systemctl, for a caller that reads the exit status itself."""
    return run(["systemctl", *arguments], timeout)


def systemctl(*arguments: str, timeout: float = 300) -> str:
    answer = attempt(*arguments, timeout=timeout)
    if answer.returncode != 0:
        raise DriverError(f"`systemctl {' '.join(arguments)}` failed: {answer.stderr.strip()}")
    return answer.stdout


def show(units: Sequence[str], properties: Sequence[str]) -> list[dict[str, str]]:
    """These properties of each unit."""
    answer = systemctl("show", f"--property={','.join(properties)}", *units) if units else ""
    blocks = answer.strip().split("\n\n") if units else []
    return [dict(line.split("=", 1) for line in block.splitlines() if "=" in line) for block in blocks]


def is_stopped(unit: str) -> bool:
    """Whether the unit was stopped on purpose, as opposed to failed."""
    return show([unit], ["ActiveState"])[0]["ActiveState"] == "inactive"


def is_active(unit: str) -> bool:
    return attempt("is-active", "--quiet", unit).returncode == 0


def is_enabled(unit: str) -> bool:
    """Whether a boot starts the unit. This goes by the links, so it also works where systemd does not run."""
    return any(host_path(UNIT_FOLDER).glob(f"*.wants/{unit}"))
