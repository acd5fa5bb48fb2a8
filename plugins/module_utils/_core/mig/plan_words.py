"""A host's MIG plan in the words of a summary."""

from __future__ import annotations

from typing import Iterable, Mapping, Sequence

from ..base.holder import named, unique
from ..nvidia.model import Gpu
from ..run.plans import StatePlan
from .losses import Losses
from .planner import Plan
from .steps import CREATE_COMPUTE, CREATE_INSTANCE, DESTROY_COMPUTE, DESTROY_INSTANCE, DISABLE, ENABLE

MIG_MANAGER_UNIT = "nvidia-mig-manager.service"

_TO_DO = {
    "enabled": "to be enabled",
    "disabled": "to be disabled",
    "destroyed": "to destroy",
    "created": "to create",
    "skipped": "to be skipped",
}
_DONE = {word: word for word in _TO_DO}
_MODE_STEPS = (("enabled", ENABLE), ("disabled", DISABLE))


def removed_names(plans: Sequence[Plan], verb: str) -> list[str]:
    """The named slices that go. A name that passes to another slice takes its service along, so that is said too."""
    places = {name: (plan.after.index, place) for plan in plans for name, place in plan.after.names.items()}
    leaving = [
        name
        for plan in plans
        for name, place in plan.before.names.items()
        if places.get(name) != (plan.before.index, place)
    ]
    words = [f"{name} (the name passes to another slice)" if name in places else name for name in leaving]
    return [f"{verb} the named {'slices' if words[1:] else 'slice'} {', '.join(words)}"] if words else []


def mode_changes(plans: Sequence[Plan]) -> dict[str, list[str]]:
    """The addresses of the GPUs on which MIG is to be enabled, and disabled."""
    return {
        state: [plan.before.pci_address for plan in plans if any(step.action == action for step in plan.steps)]
        for state, action in _MODE_STEPS
    }


def summary(
    found: StatePlan, gpus: Sequence[Gpu], plans: Sequence[Plan], losses: Losses, behind: Sequence[str], is_done: bool
) -> str:
    tense = _DONE if is_done else _TO_DO
    parts = [_writes(plans, tense)] if any(plan.steps for plan in plans) else []
    parts += removed_names(plans, "removes")
    if found.busy_gpus:
        held = unique(holder for gpu in gpus if gpu.index in found.busy_gpus for holder in gpu.all_holders)
        parts.append(f"{_gpus(found.busy_gpus)} {tense['skipped']} as busy: {named(held)}")
    words = {
        "lost": f"puts back the {losses.in_words()}",
        "names": "names of slices",
        "boot": "boot unit",
        "rival": f"{MIG_MANAGER_UNIT} is enabled",
        "services": "services left stopped",
        "interrupted": "an earlier run was interrupted",
    }
    parts += [text for drift, text in words.items() if drift in found.drift]
    return "; ".join([*parts, *(behind if "interrupted" in found.drift else ())]) or "no drift"


def _writes(plans: Sequence[Plan], tense: Mapping[str, str]) -> str:
    steps = [step for plan in plans for step in plan.steps]
    touched = list(dict.fromkeys(step.gpu.index for step in steps))
    parts = [
        f"MIG {tense[state]}" + ("" if switched == touched else f" on {_gpus(switched)}")
        for state, action in _MODE_STEPS
        if (switched := [step.gpu.index for step in steps if step.action == action])
    ]
    destroyed, created = (sum(step.action == kind for step in steps) for kind in (DESTROY_INSTANCE, CREATE_INSTANCE))
    parts += [f"{destroyed} {'instance' if destroyed == 1 else 'instances'} {tense['destroyed']}"]
    parts += [f"{created} {tense['created']}"]
    # Those of the GPU instances that stay.
    staying = {(plan.before.index, place) for plan in plans for place in _places(plan.before) & _places(plan.after)}
    if inner := [step.action for step in steps if step.instance and (step.gpu.index, step.instance.place) in staying]:
        parts += [f"compute instances: {inner.count(DESTROY_COMPUTE)} {tense['destroyed']}"]
        parts += [f"{inner.count(CREATE_COMPUTE)} {tense['created']}"]
    return f"{_gpus(touched)}: {', '.join(parts)}"


def _gpus(indexes: Iterable[int]) -> str:
    return f"GPU {', '.join(map(str, indexes))}"


def _places(gpu: Gpu) -> set[tuple[int, int]]:
    return {instance.place for instance in gpu.instances}
