"""A request planned on a whole host, with no write: what it would do, and the wait for what is busy."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Mapping, Sequence, TypeVar

from ..base.errors import Busy
from ..base.holder import Kind
from ..base.waiting import attempts
from ..nvidia.facts import devices
from ..nvidia.model import Gpu, Request
from .picture import diff
from .planner import Plan, plan_host, without_holders
from .steps import CREATE_INSTANCE, Step

POLL_SECONDS = 2

Result = TypeVar("Result")


class HostPlan:
    """A request planned on one snapshot."""

    def __init__(self, gpus: Sequence[Gpu], request: Request) -> None:
        self.gpus = gpus
        self.goals = request(gpus)
        plans, self.busy = plan_host(gpus, self.goals)
        self.plans = [plan for plan in plans if plan.steps]
        self.renamings = [plan for plan in plans if plan.renames and not plan.steps]  # These need no write.

    def once_free(self) -> list[Plan] | None:
        """Plan as if the jobs in the way had ended. None if `protect` is in the way, for that never ends."""
        freed = [without_holders(gpu, keep=Kind.PROTECT) for gpu in self.gpus if gpu.index in self.busy]
        plans, still_busy = plan_host(freed, self.goals)
        if still_busy:
            return None
        by_index = {gpu.index: gpu for gpu in self.gpus}
        later = [replace(plan, before=by_index[plan.before.index], provisional=True) for plan in plans]
        return sorted([*self.plans, *later], key=lambda plan: plan.before.index)

    def busy_error(self, **details: Any) -> Busy:
        return Busy(" ".join(map(str, self.busy.values())), busy_gpus=list(self.busy), **details)


def retry_while_busy(
    attempt: Callable[[], Result], timeout: float, sleep: Callable[[float], None] | None = None
) -> Result:
    """Wait between attempts with NVML shut down and the lock released, so that the wait holds nothing."""
    for _attempt in attempts(timeout, POLL_SECONDS, sleep):
        try:
            return attempt()
        except Busy as error:
            if not timeout or not error.details.get("waitable"):
                raise
            last = error
    raise Busy(f"Waited {timeout:g} seconds. {last}", **last.details)


def predicted(gpus: Sequence[Gpu], plans: Sequence[Plan]) -> dict[str, Any]:
    """Report plans that were not carried out."""
    after = {plan.after.index: plan.after for plan in plans}
    written = {plan.after.index for plan in plans if plan.steps}
    return {
        "changed": bool(plans),
        "actions": [step.as_dict() for plan in plans for step in plan.steps],
        # The driver may renumber the devices of a GPU that changes.
        "devices": [
            {**device, "selector": None} if gpu.index in written and device["profile"] else device
            for gpu in gpus
            for device in devices(after.get(gpu.index, gpu))
        ],
        "created": created([step for plan in plans for step in plan.steps], {}),
        "diff": diff(plans),
        "provisional": any(plan.provisional for plan in plans),
    }


def created(steps: Sequence[Step], now: Mapping[int, Gpu]) -> list[dict[str, Any]]:
    """The new GPU instances. Only the driver can tell their ids."""
    ids = {(gpu.index, instance.place): instance.id for gpu in now.values() for instance in gpu.instances}
    made = [(step.gpu.index, step.instance) for step in steps if step.action == CREATE_INSTANCE and step.instance]
    return [
        {
            "gpu": index,
            "id": ids.get((index, instance.place)),
            "profile": instance.profile.name,
            "start": instance.start,
        }
        for index, instance in made
    ]
