"""Drain a node, wait for its jobs, and release only the drains that are ours.

A node's reason cannot say whose drain it is. Slurm overwrites it when a registration fails. Without slurmdbd, Slurm
23.11 to 25.11 keep it on a node that returns to service, and a health check or a failed prolog then drains under it.
So a record says. It is written before each change, and believed only while the node's state agrees with it.
"""

from __future__ import annotations

import re
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any, Mapping, NoReturn, Sequence

from ..base.errors import Busy, DriverError, Invalid
from ..base.holder import moment
from ..base.hostlists import MOST_NODES
from ..base.records import Record, host_lock
from ..base.values import clean, shown, whole_number
from ..base.waiting import wait_until
from . import commands, gres, reservations
from .commands import Job, Node
from .settings import MOST_WAIT_SECONDS, OUR_MARK, folder, plain_name

# Version 2 adds `reason_time`, which may be missing.
RECORD = Record("slurm-drains", version=2, migrations={1: dict})
MOST_REASON_LENGTH = 1000
WITH_JOBS = ("ALLOCATED", "MIXED", "COMPLETING")

# Slurm ignores an empty reason. This is what sinfo prints for one, and so what health checks take for one.
_NO_REASON = "none"
_JOB_POLL_SECONDS = 3
_RESPONSE_SECONDS = 30
_NO_RESPONSE = re.compile(r"(^| : )(Not responding|Node unexpectedly rebooted)$")
_BAD_REGISTRATION = re.compile(
    r"gres/\S+ (count (reported|changed|too low)|type (changed|\()|GRES )"
    r"|Low (RealMemory( \(|,|$)|(CPUs|TmpDisk|socket\*core\*thread count)(,|$))|Could not unpack gres"
)


@dataclass(frozen=True)
class Hold:
    """Why a node is out of service while we work on it."""

    ours: bool
    reason: str
    # What the reason was until we changed it, in case a kill came in between.
    earlier_reason: str | None = None
    # It was down but not drained, so Slurm could have put it back in service halfway. We added the drain.
    was_down: bool = False
    # When Slurm says that our reason was set. With another time, the same words are a later drain.
    reason_time: int | None = None


def holds() -> dict[str, Hold]:
    return {name: Hold(**hold) for name, hold in (RECORD.read() or {"nodes": {}})["nodes"].items()}


def hold_on(node: Node, recorded: Mapping[str, Hold]) -> Hold | None:
    """Who keeps a node out of service now. In doubt it is somebody else."""
    if not node.out_of_service:
        return None
    hold = recorded.get(node.name)
    if hold is not None and node.has("DRAIN", "FAIL") and not (hold.ours and node.has("FAIL")):
        is_drained_anew = hold.reason == node.reason and hold.reason_time not in (None, node.reason_time)
        has_our_reason = {hold.reason, hold.earlier_reason} & {node.reason, _NO_RESPONSE.sub("", node.reason)}
        if not is_drained_anew and (has_our_reason or _BAD_REGISTRATION.match(node.reason)):
            return hold
    return Hold(ours=False, reason=node.reason, was_down=not node.has("DRAIN", "FAIL"))


def has_stale_reason(node: Node) -> bool:
    """Whether a node in service still has a reason of ours, which would hide the cause of its next drain."""
    return node.reason.startswith(OUR_MARK) and not node.out_of_service


def unrecorded_drain_note(node: Node, recorded: Mapping[str, Hold]) -> str | None:
    """The note on a drain that has our words and is not ours."""
    hold = hold_on(node, recorded)
    if hold is None or hold.ours or not node.reason.startswith(OUR_MARK):
        return None
    return (
        f"stays out of service: its reason is `{node.reason}`, but no drain of ours is on record. A health check or "
        "Slurm may have kept an old reason. "
        f"If the node is well, run `scontrol update NodeName={node.name} State=RESUME`"
    )


def set_state(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Carry out one state of `slurm_node` and return its result."""
    name = plain_name(options["name"], "`name`")
    commands.locate(folder(options["config_dir"], "`config_dir`"), folder(options["bin_dir"], "`bin_dir`"))
    timeout = whole_number(options["timeout"], "`timeout`", MOST_WAIT_SECONDS)
    most = options["max_unavailable"]
    if most is not None:
        most = whole_number(most, "`max_unavailable`", MOST_NODES, least=1)
    label = options["reserve_as"]
    if label is not None and not re.fullmatch(r"\w{1,64}", label, re.ASCII):
        raise Invalid(f"`reserve_as` must be one word of letters, digits and _, not {shown(label)}.")
    if options["state"] == "registered":
        return confirm(name, options["gres"], options["started_after"], timeout, check_mode)
    if options["state"] == "undrained":
        result = release(name, options["gres"], options["started_after"], timeout, check_mode)
        return {**result, "changed": bool(label and reservations.cancel(name, label, check_mode)) or result["changed"]}
    if options["only_idle"]:
        return drain_idle(name, options["reason"], most, check_mode)
    if label:
        return _drain_if_idle(name, options["reason"], most, check_mode) or _reserve(name, label, most, check_mode)
    if options["state"] == "drained":
        return drain(name, options["reason"], most, check_mode)
    return empty(name, options["reason"], most, timeout, check_mode)


def drained_by_us(nodes: Mapping[str, Node], recorded: Mapping[str, Hold]) -> set[str]:
    return {
        name
        for name, hold in recorded.items()
        if hold.ours and name in nodes and hold_on(nodes[name], recorded) == hold
    }


def drain(name: str, reason: str, most: int | None, check_mode: bool) -> dict[str, Any]:
    reason = _one_line(reason)
    with nullcontext() if check_mode else host_lock():
        node, recorded = commands.show_node(name), holds()
        hold = hold_on(node, recorded)
        if hold is None:
            _refuse_drain(node, recorded, most)
            hold = Hold(ours=True, reason=reason)
        elif hold.ours and hold.reason != reason:
            hold = replace(hold, reason=reason, earlier_reason=hold.reason)
        state = None if node.has("DRAIN", "FAIL") else "DRAIN"
        changed = state is not None or _NO_RESPONSE.sub("", node.reason) != _NO_RESPONSE.sub("", hold.reason)
        after = replace(node, state=(*node.state, state) if state else node.state, reason=hold.reason)
        if not check_mode:
            _record(name, replace(hold, reason_time=None) if changed else hold)
            if changed:
                commands.update_node(name, state, hold.reason or reason)
            after = commands.show_node(name)
            if hold.ours and after.reason == hold.reason:
                _record(name, replace(hold, reason_time=after.reason_time))
    return {**_result(node, after, hold), "changed": changed}


def drain_idle(name: str, reason: str, most: int | None, check_mode: bool) -> dict[str, Any]:
    """Drain a node that has no job and that nobody else has taken out of service."""
    node = commands.show_node(name)
    hold = hold_on(node, holds())
    if hold is not None and not (hold.ours and hold.reason == _one_line(reason)):
        raise Busy(f"{name} is out of service for another reason: {node.reason}")
    if result := _drain_if_idle(name, reason, most, check_mode):
        return result
    raise Busy(f"A job arrived first on {name}: {commands.listed(commands.jobs_on(name)) or 'it is completing'}.")


def _drain_if_idle(name: str, reason: str, most: int | None, check_mode: bool) -> dict[str, Any] | None:
    """Slurm cannot look and drain in one step, so a job that slips in undoes the drain."""
    if commands.jobs_on(name) or commands.show_node(name).has(*WITH_JOBS):
        return None
    result = drain(name, reason, most, check_mode)
    if result["empty"]:
        return result
    release(name, None, None, 0, check_mode)
    return None


def _reserve(name: str, label: str, most: int | None, check_mode: bool) -> NoReturn:
    with nullcontext() if check_mode else host_lock():
        drained = drained_by_us(commands.all_nodes(), holds())
        reservation, changed = reservations.reserve(name, label, drained, most, check_mode)
    raise Busy(f"{name} has jobs, and is reserved {reservation}. Run again then.", changed=changed)


def empty(name: str, reason: str, most: int | None, timeout: int, check_mode: bool) -> dict[str, Any]:
    """Drain a node and wait until its last job has left."""
    result = drain(name, reason, most, check_mode)

    def is_empty() -> bool:
        with host_lock():
            node = commands.show_node(name)
            hold = hold_on(node, holds())
            _record(name, hold)  # An administrator may take the drain over while we wait.
        if hold is None:
            raise Busy(f"Somebody put {name} back in service during the wait.", changed=result["changed"])
        result.update(_result(node, node, hold), diff=result["diff"])
        return bool(result["empty"])

    if not check_mode and not wait_until(is_empty, timeout, _JOB_POLL_SECONDS):
        raise Busy(f"After {timeout} seconds {name} still runs jobs {_when_empty(commands.jobs_on(name))}", **result)
    return result


def _when_empty(jobs: Sequence[Job]) -> str:
    if not jobs:
        return "that are completing."
    if endless := [job.id for job in jobs if job.end is None]:
        return f"{commands.listed(jobs)}. Job {endless[0]} has no time limit, so it is not known when they end."
    last = moment(max(job.end or 0 for job in jobs))
    return f"{commands.listed(jobs)}. If no more start, it will be empty by {last}."


def confirm(name: str, expected: str, started: int | None, timeout: int, check_mode: bool) -> dict[str, Any]:
    if not check_mode:
        _await_registration(name, expected, started, timeout)
    node = commands.show_node(name)
    return {**_result(node, node, hold_on(node, holds())), "changed": False}


def release(name: str, expected: str | None, started: int | None, timeout: int, check_mode: bool) -> dict[str, Any]:
    """Give a node back as it was found, once it has registered with the `expected` GRES."""
    if expected is not None and not check_mode:
        _await_registration(name, expected, started, timeout)
    with nullcontext() if check_mode else host_lock():
        node, recorded = commands.show_node(name), holds()
        hold = hold_on(node, recorded)
        steps = _undo_updates(node, hold) if hold is not None and hold == recorded.get(name) else []
        if has_stale_reason(node):
            steps = [(None, _NO_REASON)]
        if steps and node.has("INVALID_REG"):
            raise DriverError(f"{name} stays drained, because Slurm refuses its registration: {node.reason}")
        if check_mode:
            after = _predicted(node, steps)
        else:
            for state, reason in steps:
                commands.update_node(name, state, reason)
            _record(name, None)
    if not check_mode:
        if steps and expected is not None:
            # Slurm asks a released node to register once more before it gives it jobs.
            wait_until(lambda: not commands.show_node(name).has("NOT_RESPONDING"), _RESPONSE_SECONDS)
        after = commands.show_node(name)
    result = {**_result(node, after, None), "changed": bool(steps)}
    if note := unrecorded_drain_note(after, {}):
        result["warnings"] = [f"{name} {note}."]
    elif after.out_of_service:
        result["warnings"] = [
            f"{name} stays out of service for a reason that is not ours: {after.reason}. "
            f"When that is settled, run `scontrol update NodeName={name} State=RESUME`."
        ]
    return result


def _undo_updates(node: Node, hold: Hold) -> list[tuple[str | None, str | None]]:
    """The updates, as state and reason, that undo ours."""
    if hold.ours:
        # A node goes down when its slurmd is away for long, as in a reboot. Only RESUME clears that.
        return [("RESUME" if node.has("DOWN") else "UNDRAIN", _NO_REASON)]
    steps: list[tuple[str | None, str | None]] = []
    if hold.was_down and not node.has("DOWN") and not _NO_RESPONSE.match(hold.reason):
        steps.append(("DOWN", hold.reason))  # ReturnToService=2 took our restart of slurmd for a repair.
    elif hold.reason and node.reason != hold.reason:
        steps.append((None, hold.reason))
    return [*steps, ("UNDRAIN", None)] if hold.was_down else steps


def _predicted(node: Node, steps: list[tuple[str | None, str | None]]) -> Node:
    for state, reason in steps:
        base, *flags = node.state
        base = "DOWN" if state == "DOWN" else "IDLE" if state == "RESUME" else base
        flags = [flag for flag in flags if flag != "DRAIN" or state not in ("RESUME", "UNDRAIN")]
        node = replace(node, state=(base, *flags), reason=reason or node.reason)
    return node if node.out_of_service else replace(node, reason="")


def has_registered(node: Node, started: int | None) -> bool:
    return (node.slurmd_started or 0) >= (started or 1) and not node.has("NOT_RESPONDING")


def check_registration(node: Node, expected: str, started: int | None, waited: int) -> None:
    if not has_registered(node, started):
        raise DriverError(f"{node.name} did not register within {waited} seconds. See `journalctl -u slurmd` on it.")
    if node.has("INVALID_REG"):
        raise DriverError(f"Slurm refuses the registration of {node.name}: {node.reason}")
    if gres.gpu_counts(node.gres) != gres.gpu_counts(expected):
        raise DriverError(f"{node.name} registered with Gres={node.gres}, but its devices are {expected or 'none'}.")


def _await_registration(name: str, expected: str, started: int | None, timeout: int) -> None:
    wait_until(lambda: has_registered(commands.show_node(name), started), timeout)
    check_registration(commands.show_node(name), expected, started, timeout)


def _refuse_drain(node: Node, recorded: Mapping[str, Hold], most: int | None) -> None:
    if node.has("POWERING_UP", "POWERED_DOWN") and node.has("ALLOCATED", "MIXED"):
        raise Busy(f"{node.name} is powering up for a job, which a drain would requeue.")
    if most is None:
        return
    # A node serves jobs until its reservation begins.
    closed = {name for name, one in reservations.ours(reservations.read()).items() if one.is_active}
    if node.name not in closed and len(recorded) + len(closed) >= most:
        closed |= drained_by_us(commands.all_nodes(), recorded)
        reservations.check_limit(f"{node.name} is not drained", closed, most)


def _one_line(reason: str) -> str:
    """Slurm prints a reason among other fields, where only one line can be read back for certain."""
    text = " ".join(clean(reason).splitlines())
    if not text or "\0" in text:
        raise Invalid(f"A drain needs a reason in words, not {shown(reason)}.")
    return text[:MOST_REASON_LENGTH].strip()


def _record(name: str, hold: Hold | None) -> None:
    recorded = holds()
    if recorded.get(name) == hold:
        return
    nodes = {node: asdict(entry) for node, entry in {**recorded, name: hold}.items() if entry is not None}
    if nodes:
        RECORD.write({"nodes": nodes})
    else:
        RECORD.remove()


def _result(before: Node, after: Node, hold: Hold | None) -> dict[str, Any]:
    after = replace(after, reason="") if after.reason == _NO_REASON else after

    def described(node: Node) -> str:
        return f"State={'+'.join(node.state)}\n" + (f"Reason={node.reason}\n" if node.reason else "")

    jobs = [job.id for job in commands.jobs_on(after.name)]
    return {
        "jobs": jobs,
        "empty": not jobs and not after.has(*WITH_JOBS),
        "node": {"name": after.name, "state": list(after.state), "reason": after.reason, "gres": after.gres},
        "ours": hold is not None and hold.ours,
        "diff": {"before": described(before), "after": described(after)},
    }
