"""The state of DCGM's units, as systemd tells it."""

from __future__ import annotations

from ..base.errors import DriverError
from ..base.host import run


def unit_state(unit: str) -> dict[str, str]:
    answer = systemctl("show", "--property=ActiveState,SubState,InvocationID,FragmentPath,NeedDaemonReload", unit)
    return dict(line.split("=", 1) for line in answer.splitlines() if "=" in line)


def is_stopped(unit: str) -> bool:
    """Stopped on purpose, as opposed to failed."""
    return unit_state(unit)["ActiveState"] == "inactive"


def systemctl(*arguments: str) -> str:
    answer = run(["systemctl", *arguments], timeout=300)
    if answer.returncode != 0:
        raise DriverError(f"`systemctl {' '.join(arguments)}` failed: {answer.stderr.strip()}")
    return answer.stdout
