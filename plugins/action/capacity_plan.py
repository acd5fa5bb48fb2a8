# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..module_utils._core.base.errors import Invalid
from ..module_utils._core.base.values import name_list
from ..plugin_utils._actions.controller import ControllerAction
from ..plugin_utils._capacity.planning import plan_fleet
from ..plugin_utils._capacity.request import shared_demand
from ..plugin_utils._capacity.review import absence, caveats, inventory_text, summary
from ..plugin_utils._fleet_reading import read_fleet
from ..plugin_utils._inventory_file import refuse_to_overwrite, replace_file
from ..plugin_utils._variables import Variables


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset({"path"})

    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        path = self.path(default="gpu-capacity.yml")
        refuse_to_overwrite(path, variables["ansible_inventory_sources"], "capacity")
        readings = read_fleet(variables)
        settings = {found.host: variables["hostvars"][found.host] for found in readings}
        demand = shared_demand({host: _setting(settings, host, "mig_demand") for host in settings})

        # Apply would set these hosts aside, so the plan neither changes them nor counts on them.
        absent = [found for found in readings if found.status in ("unreachable", "broken")]
        left_out, notes = [found.host for found in absent], absence(absent)
        # The slices of a GPU that follows demand come and go, so the same holds for them.
        fleet = {
            found.host: [gpu for gpu in found.gpus if gpu["pci_address"] not in found.on_demand]
            for found in readings
            if found.host not in left_out
        }
        published = {"demand": demand, "left_out": left_out, "short": {}, "fits": demand, "layouts": {}, "destroyed": 0}
        allow_split = {host: _setting(settings, host, "mig_allow_split") for host in fleet}
        protect = [uuid for host in fleet for uuid in name_list(_setting(settings, host, "mig_protect"))]
        try:
            plan = plan_fleet(fleet, demand, allow_split, protect)
        except Invalid as error:
            if "short" not in error.details:
                raise
            # A failed task publishes nothing, so the role fails in a task of its own.
            stale = [f"{path} is from an earlier run."] if path.exists() else []
            shortfall = " ".join([str(error), *stale, *notes])
            return {"shortfall": shortfall, **self.stats(gpu_capacity_plan={**published, **error.details})}

        notes += caveats(plan, readings)
        if not self._task.check_mode:
            replace_file(path, inventory_text(plan, demand, notes))
        lines = summary(plan, path, notes, self._task.check_mode)
        stats = self.stats(gpu_capacity_plan={**published, "layouts": plan.layouts, "destroyed": plan.destroyed})
        return {**self.tell(lines), **stats}


def _setting(hostvars: Mapping[str, Any], host: str, name: str) -> Any:
    try:
        return Variables(hostvars[host]).get(name)
    except Invalid as error:
        raise Invalid(str(error).replace(f"`{name}`", f"`{name}` of {host}", 1)) from None
