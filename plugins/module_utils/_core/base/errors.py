"""The failures that modules report, each with its `reason`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterable, Mapping, Sequence, TypedDict

if TYPE_CHECKING:
    from typing_extensions import Unpack

MOST_PROBLEMS_TOLD = 10


class Details(TypedDict, total=False):
    """What an error adds to the task's result."""

    changed: bool
    actions: list[dict[str, Any]]  # The writes that were made.
    undone: bool  # The host is as it was found.
    left: Sequence[str]  # What undoing could not do.
    previous_layout: Any
    reached_layout: Any
    is_unstored: bool  # The layout is reached, and its boot unit could not be written.
    reboot_required: bool
    reboot_gpus: Sequence[Any]
    warnings: list[str]
    problems: Sequence[str]  # Every one, where the message has only the first.
    mistyped: list[str]  # The entries of `protect` that nearly name a device.
    busy_gpus: list[int]
    holders: list[str]
    waitable: bool  # It is busy only until jobs end.
    is_unseen: bool  # The driver refused for a client that it does not list.
    in_the_way: Sequence[Mapping[str, Any]]  # The pods whose end would free it.
    overtaken: bool  # Another run is changing the host.
    report: Mapping[str, Any]  # Of a selftest.
    short: Any  # The slices that a fleet lacks, beside those that it `fits`.
    fits: Any


class GpuError(Exception):
    """A failure with a message for the operator; `details` go into the task's result.

    `aftermath` ends the message, and says what became of the host.
    """

    reason = "driver"

    def __init__(self, cause: str, aftermath: str = "", **details: Unpack[Details]) -> None:
        super().__init__(f"{cause} {aftermath}" if aftermath else cause)
        self.cause, self.details = cause, details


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


class DriverNotReady(Busy, DriverError):
    """The driver comes in a container, and is not there now. Nothing is wrong with the host."""


def refuse(problems: Iterable[str]) -> None:
    """Name all that is wrong at once. The message has the first few, and the result has every one."""
    found = list(dict.fromkeys(problems))
    more = [f"There are {len(found) - MOST_PROBLEMS_TOLD} more problems."] if found[MOST_PROBLEMS_TOLD:] else []
    if found:
        raise Invalid(" ".join([*found[:MOST_PROBLEMS_TOLD], *more]), problems=found)


def undoing_failed(left: Iterable[str]) -> str:
    return f"Undoing failed too. To get back, it remains to: {'; '.join(left)}. The next run will converge."


def problems_of(error: GpuError) -> list[str]:
    return list(error.details.get("problems") or [str(error)])


def host_fault(error: GpuError | OSError) -> GpuError:
    """Put what the operating system refused in the operator's terms."""
    if isinstance(error, PermissionError):
        return DriverError(f"{error}. This needs root: run it with `become: true`.")
    return error if isinstance(error, GpuError) else DriverError(str(error))


def failure(error: GpuError) -> dict[str, Any]:
    """The error as a task's result."""
    return {**error.details, "failed": True, "reason": error.reason, "msg": str(error)}
