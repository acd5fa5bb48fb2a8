"""What it takes to undo one run of the host's history, and the GPUs on which that would undo something else."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any, Mapping, Sequence

from ..base.errors import GpuError
from ..base.records import host_lock
from ..gpus.exclusion import Exclusion
from ..mig import original
from ..nvidia.driver import read_gpus
from ..nvidia.slice_names import names_elsewhere
from ..run import history, interrupted
from ..run.parts import MIG, GpuState, Parts, change_in_words, layouts, names_in
from ..run.runs import Run
from .states import all_states

LAST = "last"


def plan_rollback(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `gpu_history` with `undo`."""
    run = options["undo"]
    with host_lock(reading=True):
        past = history.changes()
        runs = [change["run"] for change in past if change["playbook"] != history.PASS]
        run = runs[-1] if run == LAST and runs else run
        own = [change for change in past if change["run"] == run]
        if not own:
            return {"run": None, "recent": list(dict.fromkeys(reversed(runs)))[:3]}
        gpus = _combined(own)
        states = all_states(gpus)
        later = past[past.index(own[-1]) + 1 :]
        going, refusals = {}, []
        for address, gpu in gpus.items():
            parts = history.changed_parts(gpu)
            now = states[address]["parts"] if address in states else {}
            if any(now.get(key) != value for key, value in parts.items()):
                if cause := _obstacle(address, gpu, states.get(address), later, options):
                    refusals.append(f"GPU {gpu['index']} ({address}) stays as it is: {cause}.")
                else:
                    going[address] = parts
        refusals += _drop_contested_names(going, gpus, states)
    return {
        "run": run,
        "began": own[-1]["began"],
        "way_back": layouts(going),
        "refusals": refusals,
        "unstored": {address: gpus[address]["unstored"] for address in going},
        "dead": [address for address in gpus if address not in states],
    }


def _combined(changes: Sequence[history.Change]) -> dict[str, dict[str, Any]]:
    """Merge a run's changes, by GPU. It can make several, as with two roles in a play."""
    gpus: dict[str, dict[str, Any]] = {}
    for change in changes:
        for address, gpu in change["gpus"].items():
            first = gpus.get(address, gpu)
            after = {key: value for key, value in first["after"].items() if key not in gpu["before"]}
            gpus[address] = {**gpu, "before": {**gpu["before"], **first["before"]}, "after": {**after, **gpu["after"]}}
            gpus[address]["unstored"] = [*first["unstored"], *(set(gpu["unstored"]) - first["before"].keys())]
    return gpus


def _obstacle(
    address: str,
    gpu: Mapping[str, Any],
    state: GpuState | None,
    later: Sequence[history.Change],
    options: Mapping[str, Any],
) -> str | None:
    if state is None:
        return "it is gone or cannot be read"
    if state["model"] != gpu["model"]:
        return f"it is now {state['model']}, and was {gpu['model']}"
    now, before, after = state["parts"], gpu["before"], gpu["after"]
    moved = [
        key for key in history.changed_parts(gpu) if now.get(key) not in (before[key], after.get(key, before[key]))
    ]
    for change in reversed(later):
        there = change["gpus"].get(address)
        keys = [key for key in moved if there and key in history.changed_parts(there)]
        if there and any(there["after"].get(key, now.get(key)) == now.get(key) for key in keys):
            when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(change["began"]))
            by = f" by {change['user']}" if change["user"] else ""
            return (
                f"run {change['run']} ({change['playbook']}{by}, {when}) has changed it since. Undo that run first. "
                f"It changed {history.in_words({address: there})}"
            )
    # A run that was killed has read nothing back, but has noted what it may have left.
    if any(key in after or (key == MIG and not _is_as_a_kill_left_it(address, options)) for key in moved):
        since = change_in_words({key: after.get(key, before[key]) for key in moved}, now)
        return f"it has been changed since, by hand or by a reboot ({since})"
    return None


def _is_as_a_kill_left_it(address: str, options: Mapping[str, Any]) -> bool:
    entry = interrupted.gpus().get(address)
    with suppress(GpuError):
        gpus = (gpu for gpu in read_gpus(Exclusion.of(options)) if gpu.pci_address == address)
        return any(MIG in original.unrestored(Run.of(options), gpu, None, entry) for gpu in gpus if entry)
    return False


def _drop_contested_names(
    going: dict[str, Parts], gpus: Mapping[str, Mapping[str, Any]], states: Mapping[str, GpuState]
) -> list[str]:
    """A name that is now on a GPU that stays would leave its slice."""
    for address, parts in going.items():
        leaving = {name for other in going if MIG in going[other] for name in names_in(states[other]["parts"])}
        if taken := sorted(names_elsewhere(address).intersection(names_in(parts)) - leaving):
            del going[address]
            cause = f"the name {taken[0]} now stands for a slice of another GPU"
            refusal = f"GPU {gpus[address]['index']} ({address}) stays as it is: {cause}."
            return [refusal, *_drop_contested_names(going, gpus, states)]
    return []
