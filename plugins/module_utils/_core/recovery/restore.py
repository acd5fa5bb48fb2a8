"""Put back the GPUs that a reboot, a selftest or a killed run has left otherwise than it found them."""

from __future__ import annotations

from functools import partial
from typing import Any, Mapping, Sequence

from ..amd import cdi as amd_cdi
from ..amd import driver as amd_driver
from ..amd.states import amd_states
from ..base.errors import Busy, DriverError, DriverNotReady, GpuError
from ..base.holder import named
from ..base.processes import pids_with_open
from ..base.waiting import attempts
from ..gpus.exclusion import Exclusion
from ..holders.nvidia import Watch
from ..holders.rule import BusyRule
from ..inventory.host import require_idle
from ..mig import original
from ..mig.executor import Execution
from ..mig.followers import following
from ..mig.losses import find_losses
from ..mig.planner import Plan
from ..nvidia.driver import Driver
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml, optional_session
from ..nvidia.slice_names import store as store_names
from ..run import history, interrupted
from ..run.boot import run_watched_units
from ..run.parts import AMD, MIG, Parts
from ..run.runs import Run
from ..run.supervision import Announce, supervised
from ..settings.driver import read_settings
from ..settings.executor import write_checked
from ..settings.model import COMPUTE_MODE, PERSISTENCE, Write

# What a job opens, and no monitor does.
_JOBS_NODES = ("/dev/nvidia-uvm", "/dev/kfd")


def store_or_restore(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `gpu_restore`."""
    if options["state"] == "idle":
        return require_idle(options)
    run, excluded = Run.of(options), Exclusion.of(options)
    if options["state"] == "stored":
        with run.changing_host(check_mode):
            if not check_mode:
                _store_for_reboot(options, run, excluded)
        return {"changed": True}
    if options["state"] == "awaited":
        if not check_mode:
            _await_driver(options["timeout"])
        return {"changed": False}
    if not interrupted.gpus():
        return {"changed": False, "parts": []}
    return supervised(partial(_restore, options, run, excluded, check_mode), options, run, check_mode)


def put_back(run: Run, nvml: Nvml, watch: Watch, index: int, parts: Parts, announce: Announce) -> None:
    """The settings come last, since a mode change may reset them, and also if the slices cannot be put back."""
    driver, errors = Driver(nvml), []
    try:
        if MIG in parts:
            _put_slices_back(run, driver, watch, index, parts[MIG], announce)
    except GpuError as error:
        errors.append(error)
    # The others need persistence, so it comes on first and goes off last.
    keys = sorted(filter(parts.__contains__, original.SETTINGS), key=lambda key: key == PERSISTENCE and not parts[key])
    for key in keys:
        try:
            now = read_settings(nvml, driver.identify(index))
            if now.requested(key) not in (None, parts[key]):
                if key == COMPUTE_MODE and (holders := watch.read(index).all_holders):
                    raise Busy(f"{now.gpu.label} cannot get its {key} back while it is held by {named(holders)}.")
                write_checked(nvml, Write(now.gpu, key, now.requested(key), parts[key]), announce)
        except GpuError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _put_slices_back(
    run: Run, driver: Driver, watch: Watch, index: int, slices: Mapping[str, Any], announce: Announce
) -> None:
    def replan(gpu: Gpu) -> Plan:
        plan = original.plan_restore(slices, gpu)
        if plan.steps:
            original.expect_slices(run, first, gpu)
        return plan

    first = watch.read(index)
    plan = replan(first)
    if plan.steps:
        execution = Execution(driver, watch, replan, announce=announce)
        execution.run([plan])
        if execution.busy:
            raise execution.busy[index]
    store_names([original.with_free_names(replan(driver.read(index)).after)])


def _await_driver(seconds: int) -> None:
    """A driver in a container comes long after the boot has ended. Any other fault is for the next task to name."""
    cause = ""
    for _attempt in attempts(seconds):
        try:
            with optional_session():
                break
        except DriverNotReady as error:
            cause = str(error)
        except DriverError:
            break
    else:
        raise DriverError(f"Waited {seconds} seconds after the reboot (`mig_reboot_timeout`). {cause}")
    run_watched_units()


def _store_for_reboot(options: Mapping[str, Any], run: Run, excluded: Exclusion) -> None:
    """Refuse unless the host is idle."""
    try:
        require_idle(options)
        store(run, excluded, for_reboot=True)
    except DriverError:
        # A maintenance has stored the GPUs before its tasks, whose new driver may answer only after the reboot.
        if not any(entry["run"] == run.id for entry in interrupted.for_maintenance().values()):
            raise
        if holders := BusyRule(services=["nvidia-persistenced"]).processes(sorted(pids_with_open(*_JOBS_NODES))):
            raise Busy(f"The host is not rebooted, since its GPUs are open in {named(holders)}.") from None


def store(run: Run, excluded: Exclusion, for_reboot: bool) -> None:
    """Put on record what every GPU has. What is only `for_reboot` counts once the host has been rebooted."""
    entries: dict[str, dict[str, Any]] = {}
    earlier = {address: entry for address, entry in interrupted.gpus().items() if not original.is_void(entry)}
    with optional_session() as nvml:
        gpus = Driver(nvml).snapshot(excluded) if nvml else []
        with following(gpus, run, excluded):
            pass  # It notes which slice each name of the site's stands for, while that can still be told.
        for gpu in gpus:
            if nvml and gpu not in excluded:
                entries[gpu.pci_address] = original.entry_for(run, gpu, original.readable_settings(nvml, gpu))
    for address, state in amd_states(card for card in amd_driver.snapshot() if card not in excluded).items():
        parts = earlier.get(address, state)["parts"]
        entries[address] = {"model": state["model"], "run": run.id, "parts": parts, "written": None}
    for address, entry in entries.items():
        entry["for_reboot"] = for_reboot and address not in earlier
        entry["for_maintenance"] = not for_reboot or earlier.get(address, {}).get("for_maintenance", False)
    if for_reboot:
        original.REBOOT.write({})
    interrupted.store(run, entries)


def _restore(
    options: Mapping[str, Any], run: Run, excluded: Exclusion, check_mode: bool, announce: Announce
) -> dict[str, Any]:
    errors: dict[str, GpuError] = {}
    rule = BusyRule.of(options, run, run.holders_before_change("mig"))
    with optional_session() as nvml:
        gpus = Driver(nvml).readable() if nvml else []
        losses = find_losses(nvml, gpus, run, excluded, options["decided"])
        result = {"changed": bool(losses.parts), "parts": sorted({key for one in losses.parts.values() for key in one})}
        if check_mode:
            return result
        interrupted.drop(run, losses.resolved)
        history.History(run).note_before({})
        emptied = [gpu for gpu in gpus if MIG in losses.parts.get(gpu.pci_address, ())]
        with following([*emptied, *(plan.after for plan in losses.plans)], run, excluded) as warnings:
            for gpu in (gpu for gpu in gpus if gpu.pci_address in losses.parts):
                try:
                    _restore_gpu(run, nvml, gpus, gpu, losses.parts[gpu.pci_address], rule, announce)
                except GpuError as error:
                    errors[gpu.pci_address] = error
    for address in (address for address, parts in losses.parts.items() if AMD in parts):
        try:
            _switch_back(address, losses.parts[address][AMD], excluded, announce)
            interrupted.drop(run, {address: [AMD]})
        except GpuError as error:
            errors[address] = error
    # A job that keeps one GPU from being restored is no reason to leave the others without their layout.
    if failed := [error for error in errors.values() if run.is_reverting or not isinstance(error, Busy)]:
        raise DriverError(
            f"Not put back: {', '.join(losses.labels[address] for address in errors)}. {failed[0].cause}",
            f"The next apply tries again. To give that up, delete {interrupted.RECORD.path}.",
            changed=True,
        )
    return {**result, "warnings": warnings + list(map(str, errors.values()))}


def _restore_gpu(
    run: Run, nvml: Nvml | None, gpus: Sequence[Gpu], gpu: Gpu, parts: Parts, rule: BusyRule, announce: Announce
) -> None:
    if nvml:
        # A change of mode may reset the settings that are still right.
        kept = original.described(gpu, original.readable_settings(nvml, gpu))
        kept.pop(MIG, None)
        put_back(run, nvml, Watch(Driver(nvml), rule, gpus), gpu.index, {**kept, **parts}, announce)
        interrupted.drop(run, {gpu.pci_address: parts})


def _switch_back(address: str, mode: str, excluded: Exclusion, announce: Announce) -> None:
    from ..amd.executor import execute  # Few hosts have both vendors.
    from ..amd.holders import amd_rule
    from ..amd.layout import parse_layout
    from ..amd.planner import make_plan

    cards = amd_driver.snapshot()
    plan = make_plan(parse_layout({"gpus": [address], "compute": mode}), cards, excluded)
    with amd_cdi.following([switch.card for switch in plan.switches]):
        execute(plan.switches, cards, amd_rule(), announce)
