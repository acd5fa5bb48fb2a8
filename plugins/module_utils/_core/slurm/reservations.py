"""Reserve a busy node for the time when its jobs' limits end, so that short jobs can fill it until then.

Slurm keeps all the state. A reservation's name says whose it is, and it ends by itself if nobody comes back.
"""

from __future__ import annotations

import math
import re
import time
from typing import Collection, Iterator, NamedTuple, Sequence

from ..base.errors import Busy, DriverError
from ..base.holder import moment
from ..base.hostlists import expand
from . import commands
from .commands import Job

_HOUR, _DAY = 3600, 24 * 3600
# A daily timer meets it, even one that runs a little late.
LENGTH = _DAY + _HOUR
_LEAST_LENGTH = _HOUR
_SEARCH_DAYS = 30
_PERIODS = {"HOURLY": _HOUR, "DAILY": _DAY, "WEEKDAY": _DAY, "WEEKEND": _DAY, "WEEKLY": 7 * _DAY}
# Slurm refuses to move a reservation that has begun, which one may do while we ask.
_MARGIN_SECONDS = 10


class Reservation(NamedTuple):
    name: str
    nodes: str
    start: int
    end: int
    flags: Sequence[str] = ()

    @property
    def label(self) -> str | None:
        """What kind of run has made it, or None if it is the site's."""
        match = re.fullmatch(rf"slicewise-(\w+)-{re.escape(self.nodes)}", self.name)
        return match[1] if match else None

    @property
    def has_begun(self) -> bool:
        return self.start <= time.time() + _MARGIN_SECONDS

    @property
    def is_active(self) -> bool:
        return self.has_begun and self.end > time.time()

    def __str__(self) -> str:
        return f"from {moment(self.start)} to {moment(self.end)} ({self.name})"


def read() -> list[Reservation]:
    """One that has ended is listed until Slurm purges it."""
    return [
        Reservation(name, one["Nodes"], int(one["StartTime"]), int(one["EndTime"]), one["Flags"].split(","))
        for name, one in commands.show_all("reservations", "ReservationName").items()
        if one["StartTime"].isdecimal() and one["EndTime"].isdecimal()
    ]


def ours(found: Sequence[Reservation]) -> dict[str, Reservation]:
    return {one.nodes: one for one in found if one.label}


def check_limit(refusal: str, unavailable: Collection[str], most: int | None) -> None:
    if most is not None and len(unavailable) >= most:
        raise Busy(f"{refusal}: gpu_max_unavailable is {most}, and we hold {', '.join(sorted(unavailable))} already.")


def plan(
    node: str, label: str, jobs: Sequence[Job], found: Sequence[Reservation], drained: set[str], most: int | None
) -> Reservation:
    """The reservation that a node should have. Runs of all kinds share the one that it has."""
    now, present = int(time.time()), ours(found).get(node)
    if endless := [job for job in jobs if job.end is None]:
        raise Busy(
            f"{node} is not reserved, since jobs without a time limit run on it: {commands.listed(endless)}. "
            "Give them one with `scontrol update JobId=ID TimeLimit=TIME`, or run without gpu_slurm_reserve."
        )
    held = drained | {name for name, one in ours(found).items() if one.end > now}
    if node not in held:
        check_limit(f"{node} has jobs, and is not reserved", held, most)
    start = max([now, *(job.end for job in jobs if job.end)])
    if present and present.is_active and start == now:
        return present
    return Reservation(
        present.name if present else f"slicewise-{label}-{node}", node, *_free_period(node, start, found)
    )


def reserve(node: str, label: str, drained: set[str], most: int | None, check_mode: bool) -> tuple[Reservation, bool]:
    """Create or move a node's reservation, and say whether that was needed."""
    found, jobs = read(), commands.jobs_on(node)
    present = ours(found).get(node)
    try:
        wanted = plan(node, label, jobs, found, drained, most)
    except Busy as error:
        # The node would idle for a date that no longer holds.
        raise Busy(str(error), changed=cancel(node, label, check_mode)) from None
    changed = present is None or (present.start, present.end) != (wanted.start, wanted.end)
    if changed and not check_mode:
        _write(wanted, present)
        known = {job.id for job in jobs}
        if any(job.id not in known and (job.end or math.inf) > wanted.start for job in commands.jobs_on(node)):
            return reserve(node, label, drained, most, check_mode)[0], True  # A longer job has just started.
    return wanted, changed


def cancel(node: str, label: str, check_mode: bool) -> bool:
    """Remove a node's reservation if it has this label, and say whether it had."""
    present = ours(read()).get(node)
    if present is None or present.label != label:
        return False
    if not check_mode:
        commands.ask("scontrol", "delete", f"ReservationName={present.name}")
    return True


def _write(wanted: Reservation, present: Reservation | None) -> None:
    keys = [f"ReservationName={wanted.name}", f"StartTime=uts{wanted.start}", f"EndTime=uts{wanted.end}"]
    try:
        if present and not present.has_begun:
            commands.ask("scontrol", "update", *keys)
            return
        if present:
            commands.ask("scontrol", "delete", keys[0])
        # Without IGNORE_JOBS, a job that has just started would make this fail. With MAINT or OVERLAP, Slurm would
        # let it take the node from a reservation of the site's.
        commands.ask("scontrol", "create", *keys, f"Nodes={wanted.nodes}", "Users=root", "Flags=IGNORE_JOBS")
    except DriverError as error:
        raise Busy(f"{wanted.nodes} has jobs, and Slurm refuses its reservation: {error}") from None


def _free_period(node: str, start: int, found: Sequence[Reservation]) -> tuple[int, int]:
    """The first start and end that none of the site's reservations overlaps."""
    # The jobs of a reservation with one of these flags run in spite of ours.
    others = [one for one in found if not (one.label or {"MAINT", "OVERLAP"}.intersection(one.flags))]
    others = [one for one in others if node in expand(one.nodes)]
    latest = start + _SEARCH_DAYS * _DAY
    for begins, ends in sorted(period for one in others for period in _periods(one, start, latest + LENGTH)):
        if begins - start >= _LEAST_LENGTH:
            return start, min(start + LENGTH, begins)
        start = max(start, ends)
        if start > latest:
            raise Busy(
                f"{node} is not reserved, since the site's reservations leave no free hour in the {_SEARCH_DAYS} days "
                f"after its jobs: {', '.join(one.name for one in others)}. Run without gpu_slurm_reserve."
            )
    return start, start + LENGTH


def _periods(reservation: Reservation, since: int, until: int) -> Iterator[tuple[int, int]]:
    """Each start and end between two times. Slurm shows only the next of a reservation that repeats."""
    step = next((_PERIODS[flag] for flag in reservation.flags if flag in _PERIODS), None)
    for shift in range(0, until - reservation.start, step) if step else [0]:
        if reservation.end + shift > since:
            yield reservation.start + shift, reservation.end + shift
