"""Carries a plan out, confirms each switch by counting devices, and undoes everything after a failure."""

from __future__ import annotations

import errno
from dataclasses import replace
from functools import partial
from typing import Callable, Sequence

from ..base.errors import Busy, Details, DriverError, GpuError, Invalid
from ..base.holder import process_holder
from ..base.waiting import attempts
from ..holders.rule import BusyRule
from . import driver, kfd
from .holders import refuse_if_busy
from .layout import as_layout
from .model import Card
from .planner import Switch, shortfall


def execute(
    switches: Sequence[Switch], cards: Sequence[Card], rule: BusyRule, announce: Callable[[str], None] = lambda _: None
) -> None:
    """Make every switch, or raise. A job that arrives stops the rest, and undoes none that were made."""
    attempted: list[Switch] = []
    for switch in sorted(switches, key=lambda switch: switch.card.load_order):
        check = partial(_refuse_late_job, switch, attempted[:], cards, rule)
        check()
        attempted.append(switch)
        try:
            announce(f"switch {switch}")
            _switch(switch)
        except GpuError as error:
            if isinstance(error, Busy):
                check()
                if len(attempted) == 1:
                    raise  # A plain refusal, before anything changed.
            raise _undone(error, _undo(attempted, cards, rule, announce)) from None


def _refuse_late_job(switch: Switch, made: Sequence[Switch], cards: Sequence[Card], rule: BusyRule) -> None:
    try:
        refuse_if_busy([switch], cards, rule)
    except Busy as error:
        modes = {card.pci_address: card.compute for card in cards if card.partitionable}
        error.details.update(
            Details(
                changed=bool(made),
                actions=[one.action() for one in made],
                busy_gpus=[switch.card.index],
                previous_layout=as_layout(modes),
                reached_layout=as_layout({**modes, **{one.card.pci_address: one.mode for one in made}}),
            )
        )
        raise


def _undone(error: GpuError, left: Sequence[tuple[Switch, str]]) -> GpuError:
    problems = [problem for _switch, problem in left]
    actions = [switch.action() for switch, _problem in left]
    details: Details = {
        **error.details,
        "changed": bool(left),
        "undone": not left,
        "left": problems,
        "actions": actions,
    }
    if left:
        return DriverError(f"{error} Undoing the change failed too. {' '.join(problems)}", **details)
    return type(error)(f"{error} Every GPU is as it was.", **details)


def _switch(switch: Switch) -> None:
    _write(switch.card, switch.mode)
    now = _reread(switch.card)
    if now.compute != switch.mode:
        raise DriverError(
            f"The driver accepted {switch.mode} for {now.label}, which is still in {now.compute}. See dmesg."
        )
    if now.is_short:
        raise DriverError(shortfall(now))


def _undo(
    attempted: Sequence[Switch], cards: Sequence[Card], rule: BusyRule, announce: Callable[[str], None]
) -> list[tuple[Switch, str]]:
    """Return what stays changed. The order is that of switching, since ROCm numbers GPUs as they rejoin KFD."""
    left = []
    for switch in attempted:
        before, mode, complaint = switch.card, switch.mode, ""
        try:
            # A write that fails may have switched the hardware all the same, so ask.
            back = Switch(_reread(before), str(before.compute))
            if back.card.compute != back.mode:
                refuse_if_busy([back], cards, rule)
                announce(f"switch {back}")
                _write(before, str(before.compute))
        except GpuError as error:
            complaint = f" {error}"
        try:
            now = _reread(before)
        except GpuError as error:
            left.append((switch, str(error)))
            continue
        if now.compute != before.compute or len(now.devices) < len(before.devices):
            state = f"{before.label} is left in {now.compute or 'an unknown mode'} with {len(now.devices)} devices"
            left.append((Switch(before, now.compute or mode), f"{state}; it was in {before.compute}.{complaint}"))
    return left


def _write(card: Card, mode: str) -> None:
    for _attempt in attempts(kfd.RELEASE_SECONDS, pause=0.5):
        try:
            return driver.set_compute_mode(card, mode)
        except OSError as error:
            last = error
            if error.errno != errno.EBUSY:
                break
    raise _refusal(card, mode, last)


def _refusal(card: Card, mode: str, error: OSError) -> GpuError:
    refused = f"The driver refused {mode} for {card.label}: {error.strerror}."
    if error.errno == errno.EBUSY:
        holders = [str(process_holder(client.pid)) for client in kfd.clients()]
        remedy = f"In use by {', '.join(holders)}. Try again when they have ended." if holders else "Try again later."
        return Busy(f"{refused} {remedy}", holders=holders)
    if error.errno == errno.EINVAL:
        others = ", ".join(other for other in card.valid_modes if other != mode)
        return Invalid(
            f"{refused} Its firmware or its memory mode ({card.memory}) rules it out. Other modes: {others}."
        )
    remedies = {
        errno.EACCES: "This needs root: run it with `become: true`.",
        errno.EPERM: "The GPU may be in a reset: see dmesg, and try again.",
        errno.EIO: "KFD did not come back after the switch: see dmesg.",
    }
    return DriverError(f"{refused} {remedies.get(error.errno or 0, 'See dmesg.')}")


def _reread(card: Card) -> Card:
    for now in driver.snapshot():
        if now.pci_address == card.pci_address:
            # The dies that were counted before the switch tell how many devices it must give.
            return replace(now, xccs=max(now.xccs or 0, card.xccs or 0) or None)
    raise DriverError(f"{card.label} has left the PCI bus. See dmesg.")
