"""One node behind a scripted API, with a DaemonSet controller and a kubelet that act whenever the API is asked."""

from copy import deepcopy

from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.api import ApiError
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.node import Node
from kube_objects import SMALL, node


class ScriptedCluster:
    """An eviction calls `meanwhile`. The kubelet reports a plugin's coming or going `lag` requests late."""

    def __init__(self, pods=(), daemons=(), meanwhile=lambda cluster: None, budgeted=(), lag=0, **node_options):
        self.pods, self.daemons, self.meanwhile, self.budgeted = [*pods, *daemons], daemons, meanwhile, budgeted
        self.given = node(allocatable={SMALL: 1}, **node_options).given
        self.evicted, self.held_nodes = [], []
        self.states = []  # After each write: whether it is tainted, and whether it offers GPUs.
        self._reports = ["1"] * lag

    @property
    def now(self):
        return Node(deepcopy(self.given))

    def node(self, _name):
        self._act()
        return self.now

    def nodes(self, _label):
        return self.held_nodes

    def dra_drivers(self, _name):
        return set()

    def pods_on(self, _name):
        self._act()
        return [one for one in self.pods if one.name not in self.evicted]

    def patch(self, _node, changes, dry_run=False):
        if not dry_run:
            _merge(self.given, changes)
            self.states.append((self.now.is_closed, self.now.allocatable[SMALL] != "0"))
        return True

    def evict(self, victim, dry_run=False):
        if victim.name in self.budgeted:
            raise ApiError("The disruption budget forbids it.", 429)
        if not dry_run:
            self.evicted.append(victim.name)
            self.meanwhile(self)

    def _act(self):
        if not self.daemons:
            return
        self._reports.append("1" if any(one.name == "plugin" for one in self.pods) else "0")
        self.given["status"]["allocatable"][SMALL] = self._reports.pop(0)
        for daemon in self.daemons:
            is_selected = daemon.selector.items() <= self.now.labels.items()
            if daemon in self.pods and not is_selected:
                self.pods.remove(daemon)
            elif daemon not in self.pods and is_selected and not self.now.is_closed:
                self.pods.append(daemon)


def _merge(target, changes):
    for key, value in changes.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            _merge(target.setdefault(key, {}), value)
        else:
            target[key] = value
