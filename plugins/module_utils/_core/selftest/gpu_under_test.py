"""The one GPU under test. Every write looks for holders first, and is timed."""

from __future__ import annotations

import time
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from ..base.errors import Busy
from ..base.holder import named
from ..gpus.exclusion import Exclusion
from ..holders.nvidia import Watch
from ..holders.rule import BusyRule
from ..mig import original
from ..mig.executor import Execution
from ..mig.planner import Plan, plan_gpu
from ..nvidia.driver import Driver
from ..nvidia.model import Goal, Gpu, Profile, Want
from ..nvidia.nvml import Nvml
from ..recovery.restore import put_back
from ..run.parts import Parts
from ..run.runs import Run
from ..settings.driver import read_settings
from ..settings.executor import written
from ..settings.model import Settings, Write

_WRITES = {
    "DeviceSetMigMode": "set_mig_mode",
    "DeviceCreateGpuInstanceWithPlacement": "create_gpu_instance",
    "GpuInstanceDestroy": "destroy_gpu_instance",
    "GpuInstanceCreateComputeInstance": "create_compute_instance",
    "GpuInstanceCreateComputeInstanceWithPlacement": "create_compute_instance",
    "ComputeInstanceDestroy": "destroy_compute_instance",
    "DeviceSetPersistenceMode": "set_persistence",
    "DeviceSetPowerManagementLimit": "set_power_limit",
    "DeviceSetComputeMode": "set_compute_mode",
}


class TimedNvml(Nvml):
    """Notes how long each write takes that the driver accepts."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, list[float]] = {}

    def call(self, name: str, *arguments: Any, **options: Any) -> Any:
        began = time.monotonic()
        answer = super().call(name, *arguments, **options)
        if name in _WRITES:
            self.seconds.setdefault(_WRITES[name], []).append(time.monotonic() - began)
        return answer


class GpuUnderTest:
    def __init__(
        self, nvml: Nvml, index: int, rule: BusyRule, announce: Callable[[str], None], run: Run, excluded: Exclusion
    ) -> None:
        self.nvml, self.driver = nvml, Driver(nvml)
        self._index, self._announce, self._run = index, announce, run
        self._watch = Watch(self.driver, rule, self.driver.snapshot(excluded))

    def read(self) -> Gpu:
        return self.driver.read(self._index)

    def settings(self) -> Settings:
        return read_settings(self.nvml, self.driver.identify(self._index))

    def converge(self, goal: Goal) -> Gpu:
        """Change the GPU as apply would, but stop at any holder."""
        return self.carry_out(lambda gpu: plan_gpu(require_idle(gpu), goal))

    def hold_only(self, *wants: Want) -> Gpu:
        asked = ", ".join(want.profile.name for want in wants) or "MIG on with no instances"
        return self.converge(Goal(asked, enabled=True, choices=(wants,)))

    def switch_mode(self, enabled: bool) -> Gpu:
        return self.converge(Goal("MIG on" if enabled else "MIG off", enabled=enabled))

    def carry_out(self, replan: Callable[[Gpu], Plan]) -> Gpu:
        plan = replan(self._watch.read(self._index))
        if plan.steps:
            original.expect_slices(self._run, plan.before, plan.after)
            execution = Execution(self.driver, self._watch, replan, announce=self._announce)
            execution.run([plan])
            if execution.busy:
                raise execution.busy[self._index]
        return self.read()

    def set(self, key: str, value: Any) -> None:
        now = self.settings()
        if now.requested(key) != value:
            original.expect(self._run, now.gpu.pci_address, **{key: [now.requested(key), value]})
            with written(self.nvml, [Write(now.gpu, key, now.requested(key), value)], self._announce):
                pass

    def put_back(self, parts: Parts) -> None:
        put_back(self._run, self.nvml, self._watch, self._index, parts, self._announce)

    @contextmanager
    def probing(self, what: str) -> Iterator[Gpu]:
        """Check for holders and announce a write that no plan would make."""
        gpu = require_idle(self._watch.read(self._index))
        original.expect(self._run, gpu.pci_address, places=None, off=True)
        self._announce(f"{what} on {gpu.label}")
        yield gpu


def require_idle(gpu: Gpu) -> Gpu:
    if gpu.all_holders:
        raise Busy(f"The selftest needs all of {gpu.label}, which is held by {named(gpu.all_holders)}.")
    return gpu


def by_size(gpu: Gpu) -> list[Profile]:
    """Smallest first, and among equals the plain one, of which the most fit."""
    return sorted(gpu.profiles, key=lambda profile: (profile.slices, -profile.total, len(profile.name)))
