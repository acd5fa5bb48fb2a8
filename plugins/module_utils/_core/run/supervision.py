"""Driver writes in a process of their own, which no signal cuts short and which can be given up on if it hangs.

A thread would not do: one that sleeps in the driver keeps its whole process, and so the connection, from ending.
"""

from __future__ import annotations

import json
import os
import select
import signal
import time
import traceback
from contextlib import contextmanager, suppress
from typing import IO, Any, Callable, Dict, Iterator, Mapping, NoReturn

from ..base.errors import Busy, DriverError, GpuError, Invalid, RebootRequired, host_fault
from ..base.values import MAX_SECONDS, whole_number
from . import services
from .runs import Run

Announce = Callable[[str], None]
Work = Callable[[Announce], Dict[str, Any]]

_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_ERRORS = {kind.reason: kind for kind in (Invalid, Busy, RebootRequired, DriverError)}
_STDOUT = 1


def supervised(work: Work, options: Mapping[str, Any], run: Run, check_mode: bool) -> dict[str, Any]:
    """Run `work` under the host's lock. It announces each write before it makes it."""
    seconds = whole_number(options["change_timeout"], "`gpu_change_timeout`", MAX_SECONDS, least=1)
    if check_mode:
        return work(lambda _write: None)
    with run.changing_host(), _signals_put_off() as received:
        outcome = _outcome_of(work, seconds)
    is_abandoned = _restore_if_abandoned(run, received)
    if "result" in outcome:
        return outcome["result"]
    details = {**outcome["details"], **({"waitable": False} if is_abandoned else {})}
    raise _ERRORS[outcome["reason"]](outcome["msg"], **details)


class Waiting:
    """A wait for jobs, of up to so many seconds, during which the services may be stopped."""

    def __init__(self, run: Run, seconds: int) -> None:
        self._run, self._seconds = run, seconds
        self._has_begun = False

    def sleep(self, seconds: float) -> None:
        with _signals_put_off() as received:
            if not self._has_begun:
                self._has_begun = True
                services.postpone_fallback(self._run, self._seconds)
            time.sleep(seconds)
        if _restore_if_abandoned(self._run, received):
            raise Busy("The wait for busy GPUs was interrupted.")


def _restore_if_abandoned(run: Run, signals: list[int]) -> bool:
    """Start the stopped services if the controller has gone, since its task for that may never come."""
    is_abandoned = bool(signals) or _is_closed(_STDOUT)
    if is_abandoned:
        services.set_state("restored", None, run, check_mode=False)
    return is_abandoned


def _outcome_of(work: Work, seconds: int) -> dict[str, Any]:
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        os.close(reading)
        _be_the_child(work, os.fdopen(writing, "w", encoding="utf-8"))
    os.close(writing)
    received, has_ended = _read_until(reading, time.monotonic() + seconds)
    if has_ended:
        os.waitpid(child, 0)
    else:
        os.kill(child, signal.SIGKILL)  # If it ever wakes, it must not write on.
    messages = [json.loads(line) for line in received.split(b"\n")[:-1]]
    if messages and "write" not in messages[-1]:
        return messages[-1]
    return _cut_short([message["write"] for message in messages], None if has_ended else seconds)


def _cut_short(writes: list[str], seconds: int | None) -> dict[str, Any]:
    where = f"when asked to {writes[-1]}" if writes else "while it read the GPUs"
    if seconds is None:
        cause = f"The process that talks to the driver was killed {where}."
    else:
        cause = f"The change took more than {seconds} seconds (`gpu_change_timeout`): the driver hung {where}."
    state = "Nothing was changed."
    if writes:
        state = (
            f"The {len(writes) - 1} writes before that one are in force, so the host may be between two layouts. "
            "Once the driver answers, which may take a reboot, the next run converges."
        )
    details = {"changed": bool(writes), "hung": seconds is not None, "undone": not writes}
    return {"reason": DriverError.reason, "msg": f"{cause} {state}", "details": details}


def _be_the_child(work: Work, parent: IO[str]) -> NoReturn:
    def send(**message: Any) -> None:
        with suppress(BrokenPipeError):  # A change that has begun is finished, also for nobody.
            parent.write(f"{json.dumps(message)}\n")
            parent.flush()

    try:
        os.setsid()
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        send(result=work(lambda write: send(write=write)))
    except (GpuError, OSError) as error:
        fault = host_fault(error)
        send(reason=fault.reason, msg=str(fault), details=fault.details)
    except Exception as error:
        details = {"changed": True, "exception": traceback.format_exc()}
        send(reason=DriverError.reason, msg=f"An unexpected error: {error!r}", details=details)
    finally:
        os._exit(0)


def _read_until(descriptor: int, deadline: float) -> tuple[bytes, bool]:
    """Return what came, and whether the writer has ended."""
    received = b""
    with open(descriptor, "rb", buffering=0) as pipe:
        while select.select([pipe], [], [], max(0, deadline - time.monotonic()))[0]:
            more = pipe.read(1 << 16)
            if not more:
                return received, True
            received += more
    return received, False


@contextmanager
def _signals_put_off() -> Iterator[list[int]]:
    received: list[int] = []
    handlers = {number: signal.signal(number, lambda sent, _frame: received.append(sent)) for number in _SIGNALS}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _is_closed(descriptor: int) -> bool:
    """Whether the output is closed. Without a terminal, that is all that a module notices of Ctrl-C."""
    poll = select.poll()
    poll.register(descriptor, 0)
    return bool(poll.poll(0))
