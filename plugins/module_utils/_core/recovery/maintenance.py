"""A host's part in the playbook maintain: whether it is due, and the state that it must come back to."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping

from ..amd import driver as amd_driver
from ..base.errors import DriverError, GpuError
from ..base.values import MAX_SECONDS, whole_number
from ..gpus.exclusion import Exclusion
from ..holders.rule import schedulers_if
from ..inventory.host import require_idle
from ..mig.host_plan import retry_while_busy
from ..mig.losses import find_losses
from ..nvidia.driver import Driver
from ..nvidia.nvml import optional_session
from ..run import history, interrupted
from ..run.boot_records import run_boot_program
from ..run.interrupted import left_stopped
from ..run.plans import StatePlan, Status, boot_records
from ..run.runs import Run
from ..run.services import postpone_fallback
from .restore import store

# How long the services stay stopped if the run is killed during the site's tasks.
_TASKS_SECONDS = 24 * 3600


def maintenance_step(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `gpu_maintenance`."""
    run, excluded = Run.of(options), Exclusion.of(options)
    if options["state"] == "planned":
        return _plan(options, run)
    with run.changing_host(check_mode):
        if check_mode:
            return {"changed": True}
        if options["state"] == "begun":
            history.History(run).note(begun_maintenance=options["name"])
            store(run, excluded, for_reboot=False)
            postpone_fallback(run, _TASKS_SECONDS)
            return {"changed": True}
        _require_restored(run, excluded)
        history.History(run).note(maintenance=options["name"])
    # A CDI spec names the driver's files by their version. The program takes the lock itself.
    complaint = run_boot_program("containers")
    return {"changed": True, "warnings": [f"The CDI spec is not renewed: {complaint}"] if complaint else []}


def _plan(options: Mapping[str, Any], run: Run) -> dict[str, Any]:
    name = options["name"]
    plan = StatePlan(Status.DIFFERS, f"maintenance {name}", records=boot_records())
    has_amd = False
    try:
        plan = replace(plan, stamp=run.last_stamp(), drift=["services"] if left_stopped() else [])
        begun = history.unfinished_maintenances()
        plan = replace(plan, is_begun=name in begun)
        if any(change.get("maintenance") == name for change in history.changes()):
            if plan.is_begun:
                drift = [*plan.drift, "interrupted"]
                return replace(plan, summary=f"the last steps of the maintenance {name}", drift=drift).as_result()
            return replace(plan, status=Status.CONVERGED, summary=f"it has had the maintenance {name}").as_result()
        # A host that another maintenance has left halfway must not be opened either.
        plan = replace(plan, is_begun=bool(begun))
        plan = replace(plan, disruptive=True, writes=True, waits=True, schedulers=schedulers_if(True))
        has_amd = bool(amd_driver.snapshot())
        retry_while_busy(lambda: require_idle(options), whole_number(options["timeout"], "`timeout`", MAX_SECONDS))
    except GpuError as error:
        return plan.as_result(error, has_amd=has_amd)
    return plan.as_result(has_amd=has_amd)


def _require_restored(run: Run, excluded: Exclusion) -> None:
    with optional_session() as nvml:
        losses = find_losses(nvml, Driver(nvml).snapshot(excluded) if nvml else [], run, excluded)
    stored = {
        address: entry for address, entry in interrupted.for_maintenance().items() if address not in excluded.names
    }
    if missing := [
        f"the {stored[address]['model']} at {address}" for address in stored.keys() - losses.resolved.keys()
    ]:
        raise DriverError(
            f"After the maintenance the driver does not list {', '.join(sorted(missing))}. "
            "To go on without a card, add its address to `gpu_exclude`."
        )
    if losses.parts:
        raise DriverError(f"After the maintenance the host still lacks the {losses.in_words()}.")
