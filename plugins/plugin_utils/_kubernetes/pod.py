"""A pod as the API gives it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Iterable, Mapping

from ...module_utils._core.base.holder import MOST_NAMED
from ...module_utils._core.base.values import some

NVIDIA = "nvidia.com/"


@dataclass(frozen=True)
class Pod:
    given: Mapping[str, Any]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def name(self) -> str:
        return self.given["metadata"]["name"]

    @property
    def namespace(self) -> str:
        return self.given["metadata"]["namespace"]

    @property
    def uid(self) -> str:
        return self.given["metadata"].get("uid", "")

    @property
    def created(self) -> float:
        return _seconds(self.given["metadata"].get("creationTimestamp"))

    @property
    def started(self) -> float:
        """By the node's own clock."""
        return _seconds(self.status.get("startTime"))

    @property
    def labels(self) -> Mapping[str, str]:
        return self.given["metadata"].get("labels", {})

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.given["metadata"].get("annotations", {})

    @property
    def spec(self) -> Mapping[str, Any]:
        return self.given["spec"]

    @property
    def status(self) -> Mapping[str, Any]:
        return self.given.get("status", {})

    @property
    def selector(self) -> Mapping[str, str]:
        return self.spec.get("nodeSelector", {})

    @property
    def containers(self) -> list[Mapping[str, Any]]:
        return self.spec["containers"]

    @property
    def is_leaving(self) -> bool:
        return "deletionTimestamp" in self.given["metadata"]

    @property
    def is_daemon(self) -> bool:
        return self._owner == "DaemonSet"

    @property
    def belongs_to_node(self) -> bool:
        """A drain leaves it alone, since it would come straight back: a DaemonSet's pod, or a static one."""
        return self.is_daemon or "kubernetes.io/config.mirror" in self.annotations

    @property
    def asks_for_gpus(self) -> bool:
        containers = (*self.containers, *self.spec.get("initContainers", ()))
        limits = (limit for one in containers for limit in one.get("resources", {}).get("limits", {}).items())
        return any(resource.startswith(NVIDIA) and amount != "0" for resource, amount in limits)

    @property
    def is_admitted(self) -> bool:
        """The kubelet has seen it, and so has given it its devices."""
        return "startTime" in self.status

    @property
    def state(self) -> str:
        """In a word, as kubectl shows it."""
        for container in (*self.status.get("initContainerStatuses", ()), *self.status.get("containerStatuses", ())):
            state = container.get("state", {})
            reason = (state.get("waiting") or state.get("terminated") or {}).get("reason")
            if reason and reason != "Completed":
                return reason
        return self.status.get("phase", "Pending")

    def is_paused_by(self, labels: Iterable[str]) -> bool:
        """Only a DaemonSet takes its pod away when the node stops matching."""
        return self.is_daemon and any(self.selector.get(label) == "true" for label in labels)

    @property
    def _owner(self) -> str | None:
        owners = self.given["metadata"].get("ownerReferences", ())
        return next((owner["kind"] for owner in owners if owner.get("controller")), None)


def _seconds(time: str | None) -> float:
    return datetime.strptime(time, "%Y-%m-%dT%H:%M:%S%z").timestamp() if time else 0


def listed(pods: Iterable[object]) -> str:
    return some(sorted(map(str, pods)), MOST_NAMED)
