"""The steps that hold a node while its devices change, and give it back."""

from __future__ import annotations

import fcntl
import time
from pathlib import Path
from typing import Any, Callable, Collection, Mapping

from ...module_utils._core.base.errors import Busy, DriverError
from .api import Api
from .eviction import evict
from .node import HOLD, Node, Patch
from .obstacles import obstacles_to_a_change, other_owners
from .pod import Pod, listed
from .settings import Settings
from .snapshot import Snapshot
from .waiting import wait

_BINDING_SECONDS = 1  # The scheduler may have chosen the node for a pod just before the cordon.
_LONGEST_REASON = 1000


class NodeSteps:
    def __init__(
        self, api: Api, settings: Settings, name: str, read_host: Callable[[], Mapping[str, Any]], folder: Path
    ) -> None:
        """`folder` is shared by all workers of this run."""
        self._api, self._settings, self._name, self._folder = api, settings, name, folder
        self._read_host = read_host
        self.changed = False

    def drain(self) -> None:
        """Keep new pods away, and take away what holds the GPUs. The plan may be hours old."""
        snapshot = self._snapshot()
        problems = [*other_owners(snapshot, self._api.dra_drivers(self._name)), *obstacles_to_a_change(snapshot)]
        if problems:
            raise Busy(" ".join(problems))
        with (self._folder / "kubernetes.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._refuse_one_too_many()
            self._update(lambda node: node.holding(snapshot.plugin_state, self._settings.is_pass))
        time.sleep(_BINDING_SECONDS)
        # A pod that reaches the kubelet while the plugin is paused fails for good.
        self._await(self._arriving_pods, Busy, "has not started all its new pods")
        self.pause()

    def pause(self) -> None:
        self._update(lambda node: node.pausing(self._settings.pause_labels))
        self._await(self._lingering_pods, Busy, "still runs pods that were paused")

    def evict(self, uids: Collection[str]) -> None:
        if not self._settings.evicts:
            return  # The pause has taken away all that was in the way, unless a pod has come since.
        pods = [pod for pod in self._api.pods_on(self._name) if pod.uid in uids]
        self._require_cordon()
        evict(self._api, pods, self._settings.timeout)
        self.changed = bool(pods)

        def still_holding() -> str | None:
            left = [pod for pod in self._api.pods_on(self._name) if pod.uid in uids]
            return listed(left or set(uids).intersection(self._read_host()["holding_pods"]))

        self._await(still_holding, Busy, "still runs pods that were evicted")

    def vacate(self) -> None:
        """Before a reboot, which would end every pod on the node."""

        def workload_pods() -> list[Pod]:
            return [pod for pod in self._api.pods_on(self._name) if not pod.belongs_to_node]

        self._require_cordon()
        if self._settings.evicts and (pods := workload_pods()):
            if others := self._read_host()["other_holders"]:
                raise Busy(f"The change needs a reboot, and the GPUs are held by {others}. No pod was evicted for it.")
            evict(self._api, pods, self._settings.timeout)
            self.changed = True
        seconds = self._settings.timeout if self.changed else self._settings.vacating_seconds
        if left := wait(lambda: listed(workload_pods()), seconds):
            raise Busy(
                f"The change needs a reboot, and the node {self._name} still runs {left}. Drain it with "
                f"`kubectl drain {self._name} --ignore-daemonsets`, or set `kubernetes_node_evict: true`."
            )
        self._require_cordon()

    def sync(self, going_back: bool) -> None:
        self._read_host()  # It makes the new slices' device nodes, which the plugin looks for as it starts.
        self._update(Node.resuming)
        self._await(lambda: self._snapshot().mismatch(going_back), DriverError, "is not fit for pods")

    def release(self, going_back: bool, stuck: str | None) -> None:
        if stuck:
            self._update(lambda node: node.explaining(f"could not go back: {stuck}"[:_LONGEST_REASON]))
            return
        try:
            if self._node().is_held:
                self.sync(going_back)
                self._update(Node.releasing)
        except DriverError as error:
            raise DriverError(
                f"{error} The node may still be cordoned, until the next apply.", **error.details
            ) from None

    def _refuse_one_too_many(self) -> None:
        held, most = [node.name for node in self._api.nodes(HOLD) if node.hold], self._settings.most_unavailable
        if self._name not in held and len(held) >= most:
            raise Busy(f"{self._name} is not cordoned: gpu_max_unavailable is {most}, and we hold {listed(held)}.")

    def _require_cordon(self) -> None:
        if not self._node().is_cordoned:
            raise Busy(f"Somebody has uncordoned {self._name} during the change.")

    def _arriving_pods(self) -> str:
        return listed(pod for pod in self._api.pods_on(self._name) if pod.asks_for_gpus and not pod.is_admitted)

    def _lingering_pods(self) -> str:
        return listed(pod for pod in self._api.pods_on(self._name) if pod.is_paused_by(self._settings.pause_labels))

    def _snapshot(self) -> Snapshot:
        host = self._read_host()
        return Snapshot(self._settings, self._node(), self._api.pods_on(self._name), host)

    def _node(self) -> Node:
        node = self._api.node(self._name)
        if node is None:
            raise DriverError(f"The node {self._name} has been removed from the cluster.")
        return node

    def _update(self, patch_for: Callable[[Node], Patch]) -> None:
        """The patch is made anew whenever somebody else has written to the node first."""

        def attempt() -> str | None:
            node = self._node()
            patch = patch_for(node)
            if patch and not self._api.patch(node, patch):
                return "others keep writing to it"
            self.changed = self.changed or bool(patch)
            return None

        self._await(attempt, DriverError, "cannot be updated")

    def _await(self, obstacle: Callable[[], str | None], error: type[Busy | DriverError], what: str) -> None:
        if found := wait(obstacle, self._settings.timeout):
            raise error(f"After {self._settings.timeout} seconds the node {self._name} {what}: {found}.")
