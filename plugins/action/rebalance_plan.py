# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Mapping

from ansible import constants

from ..plugin_utils._actions.controller import ControllerAction
from ..plugin_utils._capacity.planning import without_cycle_collection
from ..plugin_utils._rebalance import lock, orders
from ..plugin_utils._rebalance.planning import plan_pass
from ..plugin_utils._rebalance.queues import stated
from ..plugin_utils._rebalance.reading import reading
from ..plugin_utils._rebalance.scope import Scope
from ..plugin_utils._rebalance.summary import PassSummary


class ActionModule(ControllerAction):
    """Each step leaves what the next play needs in one fact, which the playbook keeps on localhost."""

    _VALID_ARGS = frozenset({"step"})

    @without_cycle_collection()
    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        hostvars, step = variables["hostvars"], self._task.args["step"]
        if step == "begin":
            return self._begin(Scope(hostvars, variables["ansible_play_hosts_all"]))
        state = hostvars["localhost"][orders.VARIABLE]
        scope = Scope(hostvars, state["scope"])
        return self._choose(scope) if step == "choose" else self._plan(scope, state["to_read"])

    def _begin(self, scope: Scope) -> dict[str, Any]:
        stated.read(scope.variables)  # A wrong value shows even where nothing follows demand.
        if not scope.following:
            return self._end("No host has `on_demand` in its layout, so there is nothing to reshape.")
        if not self._task.check_mode:
            # Each task is a child of ansible-playbook.
            other = lock.claim(Path(constants.ANSIBLE_HOME, "slicewise-rebalance"), os.getppid(), scope.following)
            if other is not None:
                return self._end(f"Another pass (process {other}) has these hosts, so this one ends here.")
        clusters: dict[str, list[Any]] = {}
        for cluster in scope.clusters:
            clusters.setdefault(cluster["hosts"][0], []).append(cluster)
        return _kept(scope=list(scope.profiles), clusters=clusters, queue_hosts=list(clusters) or scope.following[:1])

    def _choose(self, scope: Scope) -> dict[str, Any]:
        to_read = scope.must_read(scope.queue())
        return _kept(scope=list(scope.profiles), to_read=to_read) if to_read else self._plan(scope, [])

    def _plan(self, scope: Scope, names: list[str]) -> dict[str, Any]:
        queue = scope.queue()
        hosts = scope.unread(queue)
        read = {name: reading(name, hosts[name].node, scope.variables[name].as_given) for name in names}
        hosts.update({name: found.host for name, found in read.items()})
        plan = plan_pass(hosts, queue.jobs)
        due = {name: found for name, found in read.items() if name in plan.changes or found.is_unfinished}
        summary = PassSummary(scope, hosts, queue, plan)
        finishing = [f"Finishing {name}, which a pass left halfway" for name in due if due[name].is_unfinished]
        return {
            **self._end(*summary.lines(), *finishing),
            **_kept(hosts=list(due), orders={name: due[name].order(plan.changes.get(name, ())) for name in due}),
            **self.stats(gpu_rebalance=summary.published()),
        }

    def _end(self, *lines: str) -> dict[str, Any]:
        return {**self.tell(lines), **_kept()}


def _kept(**state: Any) -> dict[str, Any]:
    return {"state": state}
