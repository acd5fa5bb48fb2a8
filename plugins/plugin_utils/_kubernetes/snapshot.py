"""A node at one moment, as the cluster and the host see it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Mapping, Sequence

from ...module_utils._core.base.errors import DriverError
from .api import Api
from .daemons import has_features, selecting_labels
from .node import Node, PluginState
from .offer import Offer
from .plugin import SUFFIX_REMEDY, Plugin, shown_strategy
from .pod import Pod
from .settings import Settings

_UNPRIVILEGED = (
    "With container toolkit 1.18.0 to 1.20.0 it can read MIG slices only if it is privileged: give its chart "
    "`securityContext.privileged=true`"
)


@dataclass(frozen=True)
class Snapshot:
    settings: Settings
    node: Node
    pods: Sequence[Pod]
    host: Mapping[str, Any]  # The result of the module.

    @cached_property
    def plugin(self) -> Plugin | None:
        return Plugin.among(self.pods, self.host["plugins"])

    @cached_property
    def offer(self) -> Offer:
        return Offer(self.node, self.host)

    @property
    def plugin_state(self) -> PluginState:
        """What the plugin did before our hold, or does now if there is none."""
        strategy = self.plugin.strategy(self.node) if self.plugin else None
        if hold := self.node.hold:
            return replace(hold.service, strategy=strategy or hold.service.strategy)
        withheld = [gpu["pci_address"] for gpu in self.offer.withheld]
        return PluginState(
            label=self.plugin.pause_label(self.settings.pause_labels) if self.plugin else None,
            strategy=strategy if self.plugin else shown_strategy(self.node),
            offered_nothing=not self.offer.allocatable,
            withheld=withheld,
            matched_devices=self.offer.mismatch(withheld) is None,
            daemons=selecting_labels(self.pods, self.settings.pause_labels),
            had_features=has_features(self.node),
        )

    @property
    def stranded_pods(self) -> list[Pod]:
        """They got a whole GPU just as its slices came back with the driver, and keep it through every restart."""
        uids = self.host["pods_on_split_gpus"] if self.plugin_state.strategy in ("single", "mixed") else ()
        return [pod for pod in self.pods if pod.uid in uids and not pod.is_leaving]

    @property
    def other_plugin(self) -> str | None:
        """The sign that another project's plugin serves the node. One that offers plain UUIDs is taken for NVIDIA's."""
        offers = f"offers {self.offer.foreign}" if self.offer.foreign else None
        if self.plugin and not self.plugin.is_nvidias and (offers or not self.offer.allocatable):
            return " and ".join(filter(None, [f"runs {self.plugin.pod}", offers]))
        return offers

    def mismatch(self, going_back: bool) -> str | None:
        """Say why the node is not fit for pods. What did not work before is no fault of the way back."""
        if self.node.boot_id != self.host["boot_id"] or not self.node.is_ready:
            return "its kubelet is not ready"
        if self.node.paused_labels:
            return f"the operator's driver manager has yet to give back the label {self.node.paused_labels[0]}"
        before = self.plugin_state
        if self.node.labels.get(before.label or "") != "true" or (going_back and self.other_plugin):
            return None  # No plugin of NVIDIA's ran, or somebody else has paused it.
        if self.plugin is None or self.plugin.pod.is_leaving:
            return "no device plugin runs on it"
        if going_back:
            fault = self.offer.mismatch(before.withheld) if before.matched_devices else self.offer.vanished
        elif self.offer.misnamed:
            return f"it offers {self.offer.misnamed}. {SUFFIX_REMEDY}"
        else:
            fault = self.offer.mismatch(() if before.offered_nothing else before.withheld)
        if fault is None:
            return None
        lacks_rights = not (self.offer.allocatable or self.plugin.is_privileged) and self._has_mig
        return f"{fault} ({self.plugin.pod} is {self.plugin.pod.state})" + (
            f". {_UNPRIVILEGED}" if lacks_rights else ""
        )

    @property
    def _has_mig(self) -> bool:
        return any(gpu["mig"]["enabled"] for gpu in self.host["gpus"])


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
