"""Everything that the gpu_settings role owns on a host, compared with what is wanted."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping, Sequence

from ..base.errors import Busy, GpuError
from ..base.holder import Holder, is_waitable, named, unique
from ..gpus.exclusion import Exclusion
from ..holders.nvidia import mark
from ..holders.rule import BusyRule, schedulers_if
from ..nvidia.driver import Driver
from ..nvidia.missing_cards import refuse_missing_cards
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml, optional_session
from ..run.history import History
from ..run.parts import GpuState, layouts
from ..run.plans import StatePlan, boot_records, drift_status, error_result
from ..run.runs import Run
from .boot import UNIT, boot_content
from .driver import read_settings
from .model import DEFAULT, ECC, POWER_LIMIT, in_words
from .planner import SettingsPlan, make_plan
from .request import parse_settings, settings_entries, wanted_values


def read_plan(
    nvml: Nvml | None,
    settings: Any,
    has_mig: Mapping[str, bool] | None,
    is_override: bool,
    run: Run,
    excluded: Exclusion,
) -> tuple[list[Gpu], SettingsPlan]:
    """`has_mig` has the coming MIG modes, by PCI address. Whatever was found can be put back, lasting or not."""
    entries = parse_settings(settings)
    gpus = Driver(nvml).snapshot(excluded, contents=False) if nvml and entries else []
    if not run.is_reverting:
        refuse_missing_cards((entry.chooses for entry in entries), gpus, None, excluded)
    wanted = wanted_values(entries, gpus, excluded)
    found = [read_settings(nvml, gpu) for gpu in gpus if nvml and gpu.index in wanted]
    modes = {gpu.index: (has_mig or {}).get(gpu.pci_address, gpu.enabled) for gpu in gpus}
    plan = make_plan(found, wanted, modes, must_last=not (is_override or run.is_reverting))
    # Slices are slow to list, and matter only to a change that minds jobs.
    return Driver(nvml).snapshot(excluded) if nvml and (plan.harmful or plan.awaiting_reset) else gpus, plan


def covers(plan: SettingsPlan) -> dict[str, list[str]]:
    return {now.gpu.pci_address: list(plan.wanted[now.gpu.index]) for now in plan.found}


def states_before(plan: SettingsPlan) -> dict[str, GpuState]:
    """The settings that are to change, as they are in force."""
    changing = {(write.gpu.index, write.key) for write in plan.writes}
    changing.update((now.gpu.index, ECC) for now in plan.awaiting_reset)
    states: dict[str, GpuState] = {}
    for now, key, _value in plan.values():
        if (now.gpu.index, key) in changing:
            blank = GpuState(index=now.gpu.index, model=now.gpu.name, parts={})
            value = now.spelled(key)
            states.setdefault(now.gpu.pci_address, blank)["parts"][key] = DEFAULT if value is None else value
    return states


def _without_volatile(plan: SettingsPlan) -> SettingsPlan:
    """The plan less the power limits that cannot be read back: without persistence they last only during use."""
    wanted = dict(plan.wanted)
    for now in (now for now in plan.found if now.persistence is False):
        wanted[now.gpu.index] = {key: value for key, value in wanted[now.gpu.index].items() if key != POWER_LIMIT}
    return SettingsPlan(plan.found, wanted)


def holders_in_the_way(gpus: Sequence[Gpu], plan: SettingsPlan, rule: BusyRule, reboots: bool) -> Sequence[Holder]:
    concerned = {gpu.index for gpu in gpus} if reboots else {write.gpu.index for write in plan.harmful}
    marked = mark(gpus, rule) if concerned else []
    return unique(holder for gpu in marked if gpu.index in concerned for holder in gpu.all_holders)


def busy_error(plan: SettingsPlan, holders: Sequence[Holder], reboots: bool) -> Busy:
    what = "ECC needs a reboot" if reboots else f"It would disturb a job to {plan.harmful[0]}"
    return Busy(f"{what}, and the host is busy: {named(holders)}. Run again once that has ended.")


def plan_role(
    options: Mapping[str, Any], coming_gpus: Sequence[Mapping[str, Any]], run: Run, excluded: Exclusion
) -> dict[str, Any]:
    """Return the result of `gpu_settings_plan`. What is wrong with the host is a status, not a failure."""
    try:
        return _plan_role(
            options, {gpu["pci_address"]: gpu["mig"]["enabled"] for gpu in coming_gpus if "mig" in gpu}, run, excluded
        )
    except GpuError as error:
        return error_result(error)


def _plan_role(
    options: Mapping[str, Any], has_mig: Mapping[str, bool], run: Run, excluded: Exclusion
) -> dict[str, Any]:
    stamp, rule = run.last_stamp(), BusyRule.of(options, run)
    is_override = bool(options.get("is_override"))
    with optional_session() as nvml:
        gpus, plan = read_plan(nvml, options["settings"], has_mig, is_override, run, excluded)
    stored = UNIT.record.read()
    content = boot_content(gpus, plan, stored if is_override else None, run) if options["persist"] else None
    if is_override and run.is_rollout:
        plan = _without_volatile(plan)
    excluded.refuse_lost_gpus(gpus, UNIT.record, stored if options["persist"] and gpus else None)
    reboots, earlier = bool(plan.awaiting_reset), History(run).interrupted_layout("settings")
    drift = {
        "settings": plan.writes or reboots,
        "boot": UNIT.drift(content, {"digest": options["digest"]}, excluded.names),
        "interrupted": earlier is not None,
    }
    # Also one that is to be cancelled, since the reset for a MIG mode would bring it into force.
    ecc = [
        {"gpus": [now.gpu.pci_address], ECC: value}
        for now, key, value in plan.values()
        if key == ECC and not now.ecc == now.ecc_pending == value
    ]
    before = {address: state["parts"] for address, state in states_before(plan).items()}
    earlier_ecc = [{"gpus": [address], ECC: parts[ECC]} for address, parts in before.items() if ECC in parts]
    entries, disruptive = settings_entries(options["settings"]), reboots or bool(plan.harmful)
    found = StatePlan(
        drift_status(any(drift.values())),
        _summary(plan, drift),
        drift=[name for name, differs in drift.items() if differs],
        disruptive=disruptive,
        # A change of slices may reset the GPUs, and the settings with them.
        writes=bool(drift["settings"] or (has_mig and entries)),
        absent=stored is None,
        notes=["has no GPU that gpu_settings matches"] if gpus and not plan.wanted else [],
        stamp=stamp,
        entries=entries,
        covers=covers(plan),
        matches_nothing=bool(gpus) and not plan.wanted,
        diff=plan.diff(),
        needs_reboot=reboots,
        previous_layout=layouts(before).get("settings"),
        records=boot_records(),
        schedulers=schedulers_if(disruptive),
        interrupted_layout=earlier,
    )
    own: dict[str, Any] = {
        "persists": options["persist"],
        "found": {"mig_modes": has_mig, "stored": stored, "is_override": is_override, "settings": plan.previous()},
        "ecc_entries": ecc,
        "previous_ecc_entries": earlier_ecc,
        "actions": [write.as_dict() for write in plan.writes],
        "wanted": {now.gpu.pci_address: plan.wanted[now.gpu.index] for now in plan.found},
    }
    if reboots and not options["allow_reboot"]:
        advice = "Set `mig_allow_reboot: true` to let the role reboot this host."
        return found.as_result(Busy(f"{found.summary}. {advice}"), **own)
    if holders := holders_in_the_way(gpus, plan, rule, reboots):
        from ..holders.pods import only_pods  # Not for a converged host.

        found = replace(found, waitable=is_waitable(holders), in_the_way=[pod.as_dict() for pod in only_pods(holders)])
        return found.as_result(busy_error(plan, holders, reboots), **own)
    return found.as_result(**own)


def _summary(plan: SettingsPlan, drift: Mapping[str, Any]) -> str:
    changes: dict[str, list[int]] = {}
    for write in plan.writes:
        if write.key != ECC:
            changes.setdefault(f"{write.key} {in_words(write.after)}", []).append(write.gpu.index)
    for now, key, value in plan.values():
        if key == ECC and not now.ecc == now.ecc_pending == value:
            when = "needs a reboot" if now.ecc != value else "stays"
            changes.setdefault(f"ecc {in_words(value)} {when}", []).append(now.gpu.index)
    parts = [f"GPU {', '.join(map(str, indexes))}: {change}" for change, indexes in changes.items()]
    parts += ["boot unit of the settings"] if drift["boot"] else []
    parts += ["an earlier run was interrupted"] if drift["interrupted"] else []
    return "; ".join(parts) or "no drift"
