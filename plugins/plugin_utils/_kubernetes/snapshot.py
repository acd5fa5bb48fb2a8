"""A node at one moment, as the cluster and the host see it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Mapping, Sequence

from ...module_utils._core.base.errors import DriverError
from .api import Api
from .node import Node, PluginState
from .offer import Offer
from .plugin import Plugin, shown_strategy
from .pod import Pod
from .settings import Settings


@dataclass(frozen=True)
class Snapshot:
    settings: Settings
    node: Node
    pods: Sequence[Pod]
    host: Mapping[str, Any]  # The result of the module.

    @cached_property
    def plugin(self) -> Plugin | None:
        return Plugin.among(self.pods)

    @cached_property
    def offer(self) -> Offer:
        return Offer(self.node, self.host)

    @property
    def plugin_state(self) -> PluginState:
        """What the plugin did before our hold, or does now if there is none."""
        strategy = self.plugin.strategy(self.node) if self.plugin else None
        if hold := self.node.hold:
            return replace(hold.service, strategy=strategy or hold.service.strategy)
        return PluginState(
            label=self.plugin.pause_label(self.settings.pause_labels) if self.plugin else None,
            strategy=strategy if self.plugin else shown_strategy(self.node),
            offered_nothing=not self.offer.allocatable,
            withheld=[gpu["pci_address"] for gpu in self.offer.withheld],
        )

    def mismatch(self, going_back: bool) -> str | None:
        """Say why the node is not fit for pods. A plugin that did not work before is no fault of the way back."""
        if self.node.boot_id != self.host["boot_id"] or not self.node.is_ready:
            return "its kubelet is not ready"
        service = self.plugin_state
        if self.node.labels.get(service.label or "") != "true":
            return None  # No plugin ran, or somebody else has paused it.
        fault = self.offer.mismatch(() if service.offered_nothing and not going_back else service.withheld)
        state = f"{self.plugin.pod} is {self.plugin.pod.state}" if self.plugin else "no plugin runs on it"
        return f"{fault} ({state})" if fault else None


def find_node(api: Api, settings: Settings, host: Mapping[str, Any], inventory_name: str) -> Node:
    """Two clusters can have a node of one name, so the kernel's id of this boot must match too."""
    names = settings.node_names(host["names"], inventory_name)
    other_machines = []
    for node in filter(None, map(api.node, names)):
        if node.boot_id == host["boot_id"]:
            return node
        other_machines.append(node.name)
    if other_machines:
        raise DriverError(
            f"The node {other_machines[0]} at {api.server} is another machine, or its kubelet has not run since "
            "this host booted. Check `kubernetes_node_context` and `kubernetes_node_name`, or start the kubelet."
        )
    raise DriverError(
        f"The cluster at {api.server} has no node {' or '.join(names)}. Give its name in `kubernetes_node_name`, or "
        "set `gpu_kubernetes: false` for this host."
    )
