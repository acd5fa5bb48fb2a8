"""The failures that modules report, each with its `reason`."""

from __future__ import annotations

from typing import Any


class GpuError(Exception):
    """A failure with a message for the operator; `details` go into the task's result."""

    reason = "driver"

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class Invalid(GpuError):
    """The request is wrong or cannot fit."""

    reason = "invalid"


class Busy(GpuError):
    """The request would disturb something that is in use."""

    reason = "busy"


class RebootRequired(GpuError):
    """A mode change cannot take effect before the next boot."""

    reason = "reboot_required"


class DriverError(GpuError):
    """The driver, or another part of the host, is missing, broken or refused."""

    reason = "driver"


def host_fault(error: GpuError | OSError) -> GpuError:
    """Put what the operating system refused in the operator's terms."""
    if isinstance(error, PermissionError):
        return DriverError(f"{error}. This needs root: run it with `become: true`.")
    return error if isinstance(error, GpuError) else DriverError(str(error))
