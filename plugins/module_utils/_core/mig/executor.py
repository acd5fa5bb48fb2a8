"""Carry plans out, read the result back, and put the GPUs back as they were if anything fails."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Sequence

from ..base.errors import Busy, Details, DriverError, GpuError, Invalid, RebootRequired, undoing_failed
from ..base.holder import named, unique
from ..holders.nvidia import Watch
from ..nvidia.driver import Driver
from ..nvidia.in_use import explain_in_use, retries
from ..nvidia.model import Gpu, Instance
from ..nvidia.nvml import IN_USE, NvmlError
from .fitting import place_compute
from .planner import Plan
from .steps import (
    CANCEL,
    CREATE_COMPUTE,
    CREATE_INSTANCE,
    DESTROY_COMPUTE,
    DISABLE,
    ENABLE,
    Step,
    steps_between,
)

_FIRST_STEPS = (ENABLE, CANCEL)


class _ResetInUse(Busy):
    """A client keeps a mode pending. If it stays, a reboot gets past it."""


class Execution:
    """One attempt at a host's plans. `replan` plans a freshly read GPU."""

    def __init__(
        self,
        driver: Driver,
        watch: Watch,
        replan: Callable[[Gpu], Plan],
        leave_pending: bool = False,
        announce: Callable[[str], None] = lambda _write: None,
    ) -> None:
        self._driver = driver
        self._watch = watch
        self._replan = replan
        self._leave_pending = leave_pending
        self._announce = announce
        self._touched: dict[int, Gpu] = {}  # The undo log: each GPU as it was before its first write.
        self._created: dict[tuple[int, int], Instance] = {}
        self.done: list[Step] = []
        self.pending: dict[int, str] = {}  # Why each GPU's mode did not take effect.
        self.busy: dict[int, Busy] = {}  # The GPUs that became busy. Each is as it was found.

    def run(self, plans: Sequence[Plan], stop_at_busy: bool = False) -> None:
        """Reach every plan's goal or raise, having undone the work. A GPU that becomes busy undoes no other."""
        # Enabling destroys nothing and is the step most likely to be refused, so it goes first everywhere.
        enabling = [plan.before.index for plan in plans if plan.steps[0].action in _FIRST_STEPS]
        rest = [plan.before.index for plan in sorted(plans, key=lambda plan: plan.after.enabled)]

        def is_due(index: int) -> bool:
            is_held_back = stop_at_busy and self.busy and index not in self._touched
            return not (is_held_back or index in self.busy or index in self.pending)

        try:
            for index in filter(is_due, enabling):
                self._advance(index, only=_FIRST_STEPS)
            self._refuse_pending()
            for index in filter(is_due, enabling):
                self._replan(self._driver.read(index))  # Its profiles may show only now, and refuse the layout.
            for index in filter(is_due, rest):
                self._advance(index)
                self._refuse_pending()
            for index in sorted(self._touched.keys() - self.pending.keys() - self.busy.keys()):
                left = self._replan(self._driver.read(index)).steps
                if left:
                    raise DriverError(f"The driver reported success, but it remains to {left[0]}.")
        except GpuError as error:
            raise self._undone(error) from None

    def _advance(self, index: int, only: Sequence[str] = ()) -> None:
        """Plan one GPU around the holders that it has at this moment, and carry that out.

        After a refusal it is planned anew, since the client may be a job that has just arrived.
        """
        again, fewest = retries(), None
        while True:
            gpu = self._watch.read(index)
            try:
                steps = [step for step in self._replan(gpu).steps if not only or step.action in only]
            except Busy as error:
                self._give_up(index, error)
                return
            left, refusal = self._perform(gpu, steps)
            if refusal is None:
                return
            if fewest is None or len(left) < fewest:
                again, fewest = retries(), len(left)  # Each write may meet a passing client of its own.
            if not next(again, False):
                break
        if isinstance(refusal, _ResetInUse):
            self.done.append(left[0])
            self.pending[index] = str(refusal)
        else:
            self._give_up(index, Busy(str(refusal), is_unseen=True))

    def _perform(self, before: Gpu, steps: Sequence[Step]) -> tuple[Sequence[Step], Busy | None]:
        """Return the steps from the refused one on, and its refusal."""
        self._created.clear()
        for number, step in enumerate(steps):
            self._touched.setdefault(before.index, before)
            try:
                self._write(step)
            except Busy as refusal:
                return steps[number:], refusal
            self.done.append(step)
        return (), None

    def _give_up(self, index: int, error: Busy) -> None:
        if index in self._touched and self._restore(self._touched[index])[1]:
            raise DriverError(f"{error} That GPU could not be put back.")
        self.busy[index] = error

    def _write(self, step: Step) -> None:
        self._announce(str(step))
        try:
            if step.instance is None:
                self._set_mode(step)
            else:
                self._change_instance(step, step.instance)
        except NvmlError as error:
            if error.code == IN_USE:
                raise Busy(f"Could not {step}: it is in use. {explain_in_use(step.gpu, step.instance)}") from None
            raise DriverError(f"Could not {step}: {error}") from None

    def _change_instance(self, step: Step, instance: Instance) -> None:
        driver, gpu = self._driver, step.gpu
        if step.action == CREATE_INSTANCE:
            # Only a live instance tells its compute profiles, so the prediction gives way here.
            offered = driver.create_instance(gpu, instance)
            compute = place_compute(offered, instance.profile.slices, (), instance.compute)
            if compute is None:
                self.done.append(step)
                valid = ", ".join(f"{profile.total} x {profile.slices}c (id {profile.id})" for profile in offered)
                raise Invalid(f"{gpu.label}: {instance.label} cannot hold these compute instances. It offers {valid}.")
            self._created[gpu.index, instance.start] = replace(instance, compute=compute, compute_profiles=offered)
        elif step.compute is None:
            driver.destroy_instance(gpu, instance)
        elif step.action == DESTROY_COMPUTE:
            driver.destroy_compute(gpu, instance, step.compute)
        elif step.action == CREATE_COMPUTE:
            created = self._created.get((gpu.index, instance.start))
            if created is None:
                driver.create_compute(gpu, instance, step.compute)
            else:
                driver.create_compute(gpu, created, created.compute[0])
                self._created[gpu.index, instance.start] = replace(created, compute=created.compute[1:])

    def _set_mode(self, step: Step) -> None:
        gpu = step.gpu
        wanted = gpu.enabled if step.action == CANCEL else step.action != DISABLE
        status = self._driver.set_mode(gpu, wanted)
        now = self._driver.identify(gpu.index)
        if now.enabled == now.pending == wanted:
            return
        is_in_use = status == IN_USE
        cause = (
            f"it is in use. {explain_in_use(gpu, None)}" if is_in_use else f"the GPU was not reset (status {status})."
        )
        # A GPU that boots with MIG off gains nothing from a reboot.
        if now.pending != wanted or (wanted and not gpu.keeps_mode):
            raise (Busy if is_in_use else DriverError)(f"Could not {step}: {cause}")
        if is_in_use:
            raise _ResetInUse(f"It takes a reboot to {step}: {cause}")
        self.pending[gpu.index] = f"It takes a reboot to {step}: {cause}"

    def _refuse_pending(self) -> None:
        if self.pending and not self._leave_pending:
            raise RebootRequired(" ".join(self.pending.values()), reboot_required=True, reboot_gpus=list(self.pending))

    def _undone(self, error: GpuError) -> GpuError:
        """Undo, and return the error with what became of the GPUs that were written to."""
        left: list[str] = []
        cancelled: list[str] = []
        has_new_uuids = False
        for before in reversed(list(self._touched.values())):
            try:
                now, problems = self._restore(before)
            except GpuError as failure:
                now, problems = None, [str(failure)]
            left += problems
            if now is not None and now.pending != before.pending:
                cancelled.append(before.label)
            has_new_uuids = has_new_uuids or (now is not None and _device_uuids(now) != _device_uuids(before))
        outcome = f"{_as_found(sorted(self._touched))}." if self._touched else "No GPU was written to."
        if cancelled:
            outcome = f"{outcome[:-1]}, but the mode that was pending on {', '.join(cancelled)} is cancelled."
        if has_new_uuids:
            outcome += " Slices that were made again have new UUIDs."
        if left:
            outcome = undoing_failed(left)
        kind = DriverError if left or isinstance(error, NvmlError) else type(error)
        changed = bool(left or cancelled or has_new_uuids)
        details: Details = {
            **error.details,
            "actions": [step.as_dict() for step in self.done],
            "changed": changed,
            "undone": not left,
            "left": left,
        }
        if left and isinstance(error, RebootRequired):
            details["reboot_required"] = False
        return kind(str(error), outcome, **details)

    def _restore(self, before: Gpu) -> tuple[Gpu, list[str]]:
        """Walk back from what the driver reports now, since a failed write may have taken effect."""
        target = replace(before, pending=before.enabled)
        again = retries()
        while True:
            self._created.clear()
            found = self._watch.read(before.index, newcomers_only=True)
            steps = steps_between(found, target)
            if in_the_way := unique(holder for step in steps for holder in step.disturbs):
                return found, [f"put {before.label} back once it is no longer held by {named(in_the_way)}"]
            refusals = [self._is_refused(step) for step in steps]
            if not (any(refusals) and next(again, False)):
                break
        now = self._driver.read(before.index) if steps else found
        return now, [str(step) for step in steps_between(now, target)]

    def _is_refused(self, step: Step) -> bool:
        """Write one undo step. After a failure the later steps may still work, and reading back tells."""
        try:
            self._write(step)
        except GpuError as error:
            return isinstance(error, Busy)
        return False


def _as_found(indexes: Sequence[int]) -> str:
    listed = ", ".join(map(str, indexes))
    return f"GPUs {listed} are as they were found" if indexes[1:] else f"GPU {listed} is as it was found"


def _device_uuids(gpu: Gpu) -> set[str | None]:
    return {part.uuid for instance in gpu.instances for part in instance.compute}
