"""The steps that hold a node while its devices change, and give it back."""

from __future__ import annotations

import fcntl
import time
from pathlib import Path
from typing import Any, Callable, Collection, Mapping

from ...module_utils._core.base.errors import Busy, DriverError
from .api import Api
from .daemons import DRIVER_LABEL, awaited_features, missing_daemons
from .eviction import evict
from .node import HOLD, Node, Patch
from .obstacles import obstacles_to_a_change, other_owners
from .pod import Pod, listed
from .settings import Settings
from .snapshot import Snapshot
from .waiting import wait

_BINDING_SECONDS = 1  # The scheduler may have chosen the node for a pod just before the taint.
_DAEMON_SECONDS = 30  # For a DaemonSet to place a pod.
_REREAD_SECONDS = 10  # A plugin may offer as many devices as before, and other ones.
_LONGEST_REASON = 1000


class NodeSteps:
    def __init__(
        self, api: Api, settings: Settings, name: str, read_host: Callable[[], Mapping[str, Any]], folder: Path
    ) -> None:
        """`folder` is shared by all workers of this run."""
        self._api, self._settings, self._name, self._folder = api, settings, name, folder
        self._read_host = read_host
        self.changed = False
        self.warnings: list[str] = []

    def drain(self) -> None:
        """Keep new pods away, and take away what holds the GPUs. The plan may be hours old."""
        host = self._read_host()
        snapshot = Snapshot(self._settings, self._node(), self._api.pods_on(self._name), host)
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
        if self._settings.evicts:
            evict(self._api, snapshot.stranded_pods, self._settings.timeout)

    def pause(self) -> None:
        self._update(lambda node: node.pausing(self._settings.pause_labels))
        self._await(self._lingering_pods, Busy, "still runs pods that were paused")

    def evict(self, uids: Collection[str]) -> None:
        if not self._settings.evicts:
            return  # The pause has taken away all that was in the way, unless a pod has come since.
        pods = [pod for pod in self._api.pods_on(self._name) if pod.uid in uids]
        self._require_taint()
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

        self._update(Node.closing)  # A sync that failed may have left it open.
        seconds = self._settings.vacating_seconds
        if self._settings.evicts and (pods := workload_pods()):
            if others := self._read_host()["other_holders"]:
                raise Busy(f"The change needs a reboot, and the GPUs are held by {others}. No pod was evicted for it.")
            evict(self._api, pods, self._settings.timeout)
            self.changed, seconds = True, self._settings.timeout
        if left := wait(lambda: listed(workload_pods()), seconds):
            raise Busy(
                f"The change needs a reboot, and the node {self._name} still runs {left}. Drain it with "
                f"`kubectl drain {self._name} --ignore-daemonsets`, or set `kubernetes_node_evict: true`."
            )
        self._require_taint()

    def rejoin(self) -> None:
        """Stay until the operator's driver is back. Its pod may be replaced minutes after a boot, for a new kernel."""

        def awaited() -> str | None:
            self.admit_driver()
            return None if self._read_host()["has_driver"] else "the driver"

        hold = self._node().hold
        if hold and DRIVER_LABEL in hold.service.daemons:
            wait(awaited, self._settings.timeout)

    def admit_driver(self) -> None:
        """If the driver's pod is gone, our taint would keep the next one away for good."""

        def missing() -> str | None:
            return DRIVER_LABEL if DRIVER_LABEL in self._missing_daemons()[1] else None

        def too_early() -> str:
            leaving = [pod for pod in self._api.pods_on(self._name) if pod.is_paused_by([DRIVER_LABEL])]
            return listed([*self._node().offered, *(pod for pod in leaving if pod.is_leaving)])

        if missing():
            self._update(lambda node: node.pausing(self._settings.pause_labels))
            wait(too_early, self._settings.timeout)
            self._open_for(missing)
        self._update(_closing_if_held)

    def sync(self, going_back: bool) -> None:
        """The API is cheap to ask and the host is not, so the host is read again when the node's offer has changed."""
        host = self._read_host()  # It makes the new slices' device nodes, which the plugin looks for as it starts.
        read_at, offered = time.monotonic(), self._node().offered

        def mismatch() -> str | None:
            nonlocal host, read_at, offered
            self._update(Node.resuming)
            was_empty = self._admit_daemons()
            node = self._node()
            is_new = was_empty or node.offered != offered
            offered = node.offered
            if offered and (is_new or time.monotonic() - read_at > _REREAD_SECONDS):
                host, read_at = self._read_host(), time.monotonic()
            return Snapshot(self._settings, node, self._api.pods_on(self._name), host).mismatch(going_back)

        self._await(mismatch, DriverError, "is not fit for pods")

    def release(self, going_back: bool, stuck: str | None) -> None:
        if stuck:
            self._keep_out_of_service(stuck)
            return
        try:
            if (node := self._node()).is_held:
                if going_back or node.paused_labels:  # Otherwise `sync` has just found the node fit.
                    self.sync(going_back)
                self._await_features()
                self._update(Node.releasing)
        except DriverError as error:
            raise DriverError(f"{error} The node may stay tainted, until the next apply.", **error.details) from None

    def _admit_daemons(self) -> bool:
        """Lift our taint until the DaemonSets have placed their pods, or the node offers GPUs. True if it was due."""

        def awaited() -> str:
            node, missing = self._missing_daemons()
            return "" if node.offered else ", ".join(missing)

        if is_due := bool(awaited()):
            self._open_for(awaited)
        self._update(_closing_if_held)
        return is_due

    def _open_for(self, awaited: Callable[[], str | None]) -> None:
        self._update(Node.opening)
        wait(awaited, min(self._settings.timeout, _DAEMON_SECONDS))

    def _await_features(self) -> None:
        """Pods choose their node by these labels. That they stay away is no reason to keep it closed."""
        if found := wait(lambda: awaited_features(self._node(), self._api.pods_on(self._name)), self._settings.timeout):
            self.warnings.append(f"The labels of GPU feature discovery have not come back to {self._name}: {found}.")

    def _keep_out_of_service(self, reason: str) -> None:
        self._update(lambda node: node.explaining(f"could not go back: {reason}"[:_LONGEST_REASON]))
        self.admit_driver()

    def _missing_daemons(self) -> tuple[Node, list[str]]:
        node = self._node()
        return node, missing_daemons(node, self._api.pods_on(self._name))

    def _refuse_one_too_many(self) -> None:
        held, most = [node.name for node in self._api.nodes(HOLD)], self._settings.most_unavailable
        if self._name not in held and len(held) >= most:
            raise Busy(f"{self._name} stays in service: gpu_max_unavailable is {most}, and we hold {listed(held)}.")

    def _require_taint(self) -> None:
        if not self._node().is_closed:
            raise Busy(f"Somebody has taken the taint {HOLD} off {self._name} during the change.")

    def _arriving_pods(self) -> str:
        return listed(pod for pod in self._api.pods_on(self._name) if pod.asks_for_gpus and not pod.is_admitted)

    def _lingering_pods(self) -> str:
        return listed(pod for pod in self._api.pods_on(self._name) if pod.is_paused_by(self._settings.pause_labels))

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


def _closing_if_held(node: Node) -> Patch:
    return node.closing() if node.hold else {}
