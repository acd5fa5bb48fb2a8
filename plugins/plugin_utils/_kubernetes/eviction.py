"""Evict pods through the API, so that their disruption budgets hold."""

from __future__ import annotations

from typing import Sequence

from ...module_utils._core.base.errors import Busy
from .api import Api
from .pod import Pod, listed
from .waiting import wait


def refuse_unmovable(pods: Sequence[Pod]) -> None:
    if fixed := [pod for pod in pods if pod.belongs_to_node]:
        raise Busy(
            f"The pods {listed(fixed)} are in the way, and would come straight back after an eviction. Take their "
            "DaemonSet or manifest off the node, or choose a layout that keeps their slices."
        )


def evict(api: Api, pods: Sequence[Pod], seconds: int) -> None:
    """None is evicted while a budget forbids any one. Pods of one budget go in turn, as it allows."""
    refuse_unmovable(pods)
    staying = [pod for pod in pods if not pod.is_leaving]
    evicted: list[Pod] = []

    def attempt() -> None:
        for pod in staying:
            api.evict(pod, dry_run=True)
        while staying:
            api.evict(staying[0])
            evicted.append(staying.pop(0))

    if refused := wait(attempt, seconds):
        done = f" Evicted before that: {listed(evicted)}." if evicted else ""
        raise Busy(f"Waited {seconds} seconds. {refused}.{done}", changed=bool(evicted))
