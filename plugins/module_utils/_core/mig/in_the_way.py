"""The fewest pods that have to go for a layout to be reached."""

from __future__ import annotations

from itertools import combinations
from typing import AbstractSet, Iterator

from ..base.errors import Busy
from ..base.holder import Holder
from ..base.kubelet import pod_holder
from ..holders.pods import pod_of
from ..nvidia.model import Goal, Gpu
from .host_plan import HostPlan
from .planner import plan_gpu

Pods = AbstractSet[str]


def pods_in_the_way(host: HostPlan) -> list[Holder]:
    """Nothing, if the host would stay busy without its pods."""
    going: Pods = frozenset()
    for gpu in (gpu for gpu in host.gpus if gpu.index in host.busy):
        fewest = _Search(gpu, host.goals[gpu.index]).fewest(going)
        if fewest is None:
            return []
        going = fewest
    return [pod_holder(uid) for uid in sorted(going)]


class _Search:
    def __init__(self, gpu: Gpu, goal: Goal) -> None:
        self._gpu, self._goal = gpu, goal
        self._pods = {holder: pod_of(holder) for holder in gpu.all_holders}

    def fewest(self, going: Pods) -> Pods | None:
        """Add to the pods that go anyway. Those that share a device go together, so there are few sets to try."""
        everyone = going | {uid for uid in self._pods.values() if uid}
        if not everyone or not self._is_enough(everyone):
            return None
        needed = going | {uid for uid in everyone - going if not self._is_enough(everyone - {uid})}
        groups = sorted({tuple(sorted(pods - needed)) for pods in self._by_device()} - {()})
        choices = (set(needed).union(*some) for size in range(len(groups) + 1) for some in combinations(groups, size))
        return next(pods for pods in sorted(choices, key=len) if self._is_enough(pods))

    def _by_device(self) -> Iterator[set[str]]:
        for instance in self._gpu.instances:
            for holders in [instance.holders + part.holders for part in instance.compute] or [instance.holders]:
                yield {uid for uid in map(self._pods.get, holders) if uid}

    def _is_enough(self, going: Pods) -> bool:
        try:
            plan_gpu(self._gpu.keeping(lambda holder: self._pods[holder] not in going), self._goal)
        except Busy:
            return False
        return True
