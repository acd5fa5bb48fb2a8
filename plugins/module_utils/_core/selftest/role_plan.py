"""Whether a GPU can be tested and put back, and what can be observed without a write."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping, Sequence

from ..base.errors import GpuError, Invalid
from ..base.holder import is_waitable
from ..base.values import name_list, shown
from ..gpus.exclusion import Exclusion
from ..gpus.selection import parse_selection
from ..holders.nvidia import mark
from ..holders.rule import BusyRule, schedulers_if
from ..mig import original
from ..mig.goals import hidden_mig
from ..nvidia.driver import Driver
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml, session, text
from ..run import interrupted
from ..run.history import History, unfinished_maintenances
from ..run.interrupted import left_stopped
from ..run.parts import MIG, Parts
from ..run.plans import StatePlan, Status, boot_records
from ..run.runs import Run
from ..settings.driver import read_settings
from ..settings.model import POWER_LIMIT, Settings
from ..settings.planner import is_off_default
from .gpu_under_test import require_idle
from .modes import profile_list_in_words
from .results import Results, report

_NOT_IN_R470 = (
    "nvmlDeviceGetGpuInstanceProfileInfoV",
    "nvmlGpuInstanceCreateComputeInstanceWithPlacement",
    "nvmlDeviceGetComputeRunningProcesses_v3",
)


def plan_role(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the plan. What is wrong with the host is a status, not a failure."""
    run, excluded = Run.of(options), Exclusion.of(options)
    plan = StatePlan(Status.DIFFERS, "", records=boot_records())
    own: dict[str, Any] = {}
    try:
        plan = replace(plan, stamp=run.last_stamp(), drift=["services"] if left_stopped() else [])
        if begun := unfinished_maintenances():  # The test would end by opening the host.
            plan = replace(plan, refusal=f"The maintenance {begun[0]} is unfinished. Run `maintain` again, or `apply`.")
        rule = BusyRule.of(options, run)
        with session() as nvml:
            gpu = chosen(options["gpu"], mark(Driver(nvml).snapshot(excluded), rule), excluded)
            parts, is_interrupted = state_to_return_to(nvml, gpu, rule, run, excluded)
            own["interrupted"] = is_interrupted or History(run).is_interrupted()
            results = observations(nvml)
            if not gpu.enabled:
                results.note("profiles_while_off", profile_list_in_words(gpu))
            results.skip_rest("It takes a write to the driver.")
            own["report"] = report(gpu, driver_version(nvml), results, {})
        plan = replace(
            plan,
            summary=f"selftest of {gpu.label}",
            disruptive=True,
            writes=True,
            waitable=is_waitable(gpu.all_holders),
            coming_gpus=[coming(gpu, parts)],
            schedulers=schedulers_if(True),
        )
        require_idle(gpu)
    except GpuError as error:
        return plan.as_result(error, **own)
    return plan.as_result(**own)


def chosen(value: Any, gpus: Sequence[Gpu], excluded: Exclusion) -> Gpu:
    advice = "Give one index, GPU UUID or PCI address, as in `-e gpu_selftest_gpu=0`."
    if not name_list(value):
        raise Invalid(f"`gpu_selftest_gpu` is not set. {advice}")
    try:
        selection = parse_selection(value)
        picked = selection.pick(gpus)
    except Invalid as error:
        cause = str(error).partition(" Give `all`")[0].replace("`gpus`", "`gpu_selftest_gpu`")
        raise Invalid(f"{cause} {advice}") from None
    if selection.is_all or len(picked) != 1:
        raise Invalid(f"`gpu_selftest_gpu` must name one GPU, and holds {shown(value)}. {advice}")
    if picked[0] in excluded:
        raise Invalid(f"{picked[0].label} is in `gpu_exclude`, so it is never written to. Choose another GPU.")
    return picked[0]


def on_record(gpu: Gpu, settings: Settings, run: Run, excluded: Exclusion) -> Parts:
    """The parts that an interrupted run has not restored to the GPU."""
    change, entries = History(run).unclosed(), interrupted.gpus()
    is_older = bool(interrupted.before_upgrade()) and gpu.pci_address not in entries
    if is_older or (change and change["gpus"]):
        raise Invalid("An earlier change of this host was interrupted. Run `apply` before the selftest.")
    for address in entries.keys() - {gpu.pci_address} - set(excluded.names):
        raise Invalid(
            f"A run on the {entries[address]['model']} at {address} was interrupted. Run `apply`, which puts it back."
        )
    return original.unrestored(run, gpu, settings, entries[gpu.pci_address]) if gpu.pci_address in entries else {}


def coming(gpu: Gpu, parts: Parts) -> dict[str, Any]:
    """What a scheduler will find, as an item of a plan's `coming_gpus`."""
    profiles, slices = {profile.name: profile for profile in gpu.profiles}, parts[MIG]
    names = [
        profiles[one["profile"]].compute_name(part["slices"]) if one["profile"] in profiles else one["profile"]
        for one in slices["instances"]
        for part in one["compute"]
    ]
    return {
        "pci_address": gpu.pci_address,
        "mig": {"enabled": slices["enabled"], "profiles": list(profiles)},
        "devices": [{"profile": name} for name in (names if slices["enabled"] else [None])],
    }


def state_to_return_to(nvml: Nvml, gpu: Gpu, rule: BusyRule, run: Run, excluded: Exclusion) -> tuple[Parts, bool]:
    """The parts that the GPU must have afterwards, and whether it has to be restored first."""
    settings = read_settings(nvml, gpu)
    earlier = on_record(gpu, settings, run, excluded)
    if MIG not in earlier:
        _require_restorable(gpu, settings, rule)
    return {**original.described(gpu, settings), **earlier}, bool(earlier)


def _require_restorable(gpu: Gpu, settings: Settings, rule: BusyRule) -> None:
    if not gpu.supported or gpu.is_vgpu:
        cause = f"{gpu.label} {'is a vGPU' if gpu.is_vgpu else 'does not support MIG'}. Choose another GPU."
        raise Invalid(hidden_mig(gpu) or cause)
    for what, is_pending in (("MIG mode", gpu.pending != gpu.enabled), ("ECC", settings.ecc != settings.ecc_pending)):
        if is_pending:
            raise Invalid(
                f"{gpu.label} has a change of {what} pending, which the selftest could bring into force. "
                "Reboot the host, or cancel that change."
            )
    is_persistent = settings.persistence is not False and "nvidia-persistenced.service" not in rule.units
    if not is_persistent and settings.power_limit_w and is_off_default(settings, POWER_LIMIT, settings.power_limit_w):
        raise Invalid(
            f"{gpu.label} would lose its {POWER_LIMIT} once the services are stopped. "
            "Turn persistence on, and leave nvidia-persistenced out of `mig_services`."
        )


def observations(nvml: Nvml) -> Results:
    results = Results()
    results.skip("lost_gpu", "A GPU cannot be made to fall off the bus.")
    results.skip("reset_and_ecc", "ECC could not be put back without a reboot, so only the power limit is watched.")
    if driver_version(nvml).startswith("470."):
        present = [symbol for symbol in _NOT_IN_R470 if hasattr(nvml.binding.nvmlLib, symbol)]
        results.note("old_drivers", f"It has {', '.join(present) or 'none of them'}.", not present)
    else:
        results.skip("old_drivers", "The driver is not R470.")
    return results


def driver_version(nvml: Nvml) -> str:
    return text(nvml.call("SystemGetDriverVersion"))
