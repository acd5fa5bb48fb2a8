# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..module_utils._core.errors import Invalid
from ..module_utils._core.values import text_list
from ..plugin_utils._capacity.planning import plan_fleet
from ..plugin_utils._capacity.request import shared_demand
from ..plugin_utils._capacity.review import inventory_text, refuse_to_overwrite, some, summary
from ..plugin_utils._fleet_reading import ControllerAction, read_fleet


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset({"path"})

    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        path = self.path(default="gpu-capacity.yml")
        refuse_to_overwrite(path, variables["ansible_inventory_sources"])
        readings = read_fleet(variables)
        settings = {found.host: variables["hostvars"][found.host] for found in readings}
        demand = shared_demand({host: values.get("mig_demand") for host, values in settings.items()})

        # Apply would set these hosts aside, so the plan neither changes them nor counts on them.
        left_out = [found.host for found in readings if found.status in ("unreachable", "broken")]
        if left_out:
            self._display.warning(f"Left out of the plan, as unreachable or broken: {some(left_out)}.")
        fleet = {found.host: found.gpus for found in readings if found.host not in left_out}
        published = {"demand": demand, "left_out": left_out, "short": {}, "fits": demand, "layouts": {}, "destroyed": 0}
        allow_split = {host: settings[host].get("mig_allow_split") for host in fleet}
        protect = [uuid for host in fleet for uuid in text_list(settings[host].get("mig_protect"))]
        try:
            plan = plan_fleet(fleet, demand, allow_split, protect)
        except Invalid as error:
            if "short" not in error.details:
                raise
            # A failed task publishes nothing, so the role fails in a task of its own.
            stale = f" {path} is from an earlier run." if path.exists() else ""
            return {"shortfall": f"{error}{stale}", **self.stats(gpu_capacity_plan={**published, **error.details})}

        self.write(path, inventory_text(plan, demand))
        drifting = [
            found.host for found in readings if found.mig_plan.get("disruptive") and found.host not in plan.layouts
        ]
        lines = summary(plan, path, drifting, self._task.check_mode)
        self._display.display("\n".join(lines))
        stats = self.stats(gpu_capacity_plan={**published, "layouts": plan.layouts, "destroyed": plan.destroyed})
        return {"msg": lines, **stats}
