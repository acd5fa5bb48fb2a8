"""Stop the services that hold GPUs, and start exactly those again, in this run or a later one."""

from __future__ import annotations

import shutil
from typing import Any, Mapping, Sequence

from ..base import host, systemd
from ..base.errors import DriverError, Invalid
from ..base.records import host_lock
from ..base.units import unit_names
from . import followers
from .boot_records import run_boot_program
from .interrupted import SERVICES, left_stopped
from .runs import Run

# A timer that starts the stopped units if the run that stopped them never does.
FALLBACK = "slicewise-restore"

_JOB_SECONDS = 600
_DCGM_ENGINE, _DCGM_EXPORTER = "nvidia-dcgm.service", "nvidia-dcgm-exporter.service"
_RUNNING = ("active", "activating", "reloading")
# systemd stops these along with the unit that they depend on, and does not start them with it.
_DEPENDENTS = ("RequiredBy", "BoundBy", "ConsistsOf")
_PROPERTIES = ("Id", "LoadState", "ActiveState", "Conflicts", "ConflictedBy", *_DEPENDENTS)


def set_units(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `dcgm_service`."""
    units = options["services"] if options["units"] is None else options["units"]
    return set_state(options["state"], units, Run.of(options), check_mode)


def set_state(state: str, units: Any, run: Run, check_mode: bool) -> dict[str, Any]:
    names = unit_names(units)
    warnings = []
    with run.changing_host(check_mode):
        record = SERVICES.read() or {}
        recorded, unsteady = record.get("stopped", []), record.get("unsteady", [])
        if state == "stopped":
            running = _stoppable(names)
            acted_on = list(running)
            remaining = list(dict.fromkeys(recorded + acted_on))
            unsteady += [unit for unit, shown in running.items() if shown["ActiveState"] == "activating"]
            if acted_on and not check_mode:
                _stop(acted_on, remaining, unsteady, run.timeout)
        else:
            acted_on = _startable(list(reversed(recorded if state == "restored" else names)))
            remaining = [] if state == "restored" else [unit for unit in recorded if unit not in names + acted_on]
            if not check_mode:
                warnings = _start(acted_on, remaining, unsteady if state == "restored" else [])
    if _DCGM_ENGINE in acted_on and state != "stopped" and not check_mode and not run.is_rollout:
        warnings += _restore_dcgm_groups(acted_on)
    before, after = ("active", "inactive") if state == "stopped" else ("inactive", "active")
    return {
        "changed": bool(acted_on) or remaining != recorded,
        "units": acted_on,
        "recorded": remaining,
        "warnings": warnings,
        "diff": {
            "before": "".join(f"{unit}: {before}\n" for unit in acted_on),
            "after": "".join(f"{unit}: {after}\n" for unit in acted_on),
        },
    }


def postpone_fallback(run: Run, seconds: int) -> None:
    _arm_fallback(left_stopped(), run.timeout and run.timeout + seconds)


def _restore_dcgm_groups(started: list[str]) -> list[str]:
    """A new host engine has no groups, as at a boot, so the boot's program gives them back. It takes the lock."""
    if complaint := run_boot_program("dcgm"):
        return [f"DCGM's groups are not back. Run the module dcgm_refresh. {complaint}"]
    if not any(_is_running(shown) and unit not in started for unit, shown in _show([_DCGM_EXPORTER]).items()):
        with host_lock():
            followers.mark_current(followers.DCGM)
    return []


def _stop(units: list[str], recorded: list[str], unsteady: list[str], timeout: int | None) -> None:
    _record(recorded, unsteady)  # First, so that a kill loses nothing.
    _arm_fallback(recorded, timeout)
    failed = _each("stop", units)
    if failed:
        raise DriverError(f"Could not stop {_listed(failed)} Use state=restored to start the rest.", changed=True)


def _start(units: list[str], recorded: list[str], unsteady: list[str]) -> list[str]:
    """Start the units. One that was crashing before we stopped it is tried once, and only warned about."""
    recorded_before = left_stopped()
    complaints = _each("start", units)
    failed = {unit: complaint for unit, complaint in complaints.items() if unit not in unsteady}
    _record(recorded + [unit for unit in recorded_before if unit in failed and unit not in recorded], unsteady)
    if recorded_before and not recorded:
        _disarm_fallback()
    if failed:
        raise DriverError(
            f"Could not start {_listed(failed)} See `journalctl -u UNIT`, then run again. "
            f"To give up on a recorded unit, mask it or delete {SERVICES.path}.",
            changed=len(failed) < len(units),
        )
    return [f"Not up before it was stopped, and not now: {_listed(complaints)}"] if complaints else []


def _arm_fallback(units: list[str], seconds: int | None) -> None:
    systemctl = shutil.which("systemctl")
    if units and seconds and systemctl and shutil.which("systemd-run"):
        _disarm_fallback()
        timer = [
            f"--on-active={seconds}",
            "--timer-property=AccuracySec=1",
            "--timer-property=RemainAfterElapse=no",
        ]
        name = [f"--unit={FALLBACK}", "--description=Start the services that an interrupted slicewise.gpu run stopped"]
        answer = host.run(["systemd-run", "--collect", *name, *timer, systemctl, "start", *reversed(units)])
        if answer.returncode != 0:
            raise DriverError(f"Could not set the timer {FALLBACK}: {answer.stderr.strip()}")


def _disarm_fallback() -> None:
    if shutil.which("systemd-run"):
        systemd.attempt("stop", f"{FALLBACK}.timer")  # It may have elapsed, or never have been set.


def _each(verb: str, units: list[str]) -> dict[str, str]:
    """Try every unit, read the states back, and return the complaint about each one that failed."""
    complaints = {unit: systemd.attempt(verb, unit, timeout=_JOB_SECONDS).stderr.strip() for unit in units}
    return {
        unit: complaints.get(unit) or f"it is {properties['ActiveState']}."
        for unit, properties in _show(units).items()
        if _is_running(properties) != (verb == "start")
    }


def _listed(failed: dict[str, str]) -> str:
    return " ".join(f"{unit}: {complaint}" for unit, complaint in failed.items())


def _record(units: list[str], unsteady: list[str]) -> None:
    if units:
        SERVICES.write({"stopped": units, "unsteady": [unit for unit in units if unit in unsteady]})
    else:
        SERVICES.remove()


def _stoppable(names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Find the running units, and refuse if systemd would take down another with them: that could be a job."""
    running = {unit: shown for unit, shown in _show(names).items() if _is_running(shown)}
    dependents = {name: unit for unit, shown in running.items() for name in _related(shown, _DEPENDENTS)}
    others = [unit for unit, shown in _show(list(dependents)).items() if _is_running(shown) and unit not in running]
    # The parts of nvsm differ from release to release, and none runs a job.
    if any(unit.startswith("nvsm-") for unit in others):
        return _stoppable([*(unit for unit in others if unit.startswith("nvsm-")), *names])
    if others:
        causes = ", ".join(dict.fromkeys(dependents[unit] for unit in others))
        raise Invalid(
            f"Stopping {causes} would also stop {', '.join(others)}. "
            "If that is safe, add it to the list of units (`mig_services` in the mig role)."
        )
    return running


def _startable(names: Sequence[str]) -> list[str]:
    """The installed units that are down, less those that conflict with a running one (DCGM 3 has two units)."""
    units = _show(names)
    running = {unit for unit, shown in units.items() if _is_running(shown)}
    chosen: list[str] = []
    for unit, shown in units.items():
        conflicts = _related(shown, ("Conflicts", "ConflictedBy"))
        if shown["LoadState"] == "loaded" and running.union(chosen).isdisjoint([unit, *conflicts]):
            chosen.append(unit)
    return chosen


def _show(names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Map each unit's real name to its properties, so that an alias counts once."""
    try:
        return {unit["Id"]: unit for unit in systemd.show(names, _PROPERTIES)}
    except DriverError as error:
        remedy = "On a host without systemd, set `mig_services: []` (for AMD, `amd_partition_services: []`)."
        raise DriverError(f"Cannot ask systemd: {error} {remedy}") from None


def _is_running(properties: dict[str, str]) -> bool:
    return properties["ActiveState"] in _RUNNING


def _related(properties: dict[str, str], kinds: Sequence[str]) -> list[str]:
    return [name for kind in kinds for name in properties.get(kind, "").split()]
