# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import yaml
from ansible.errors import AnsibleError

from ..module_utils._core.base.errors import Invalid
from ..module_utils._core.base.values import folded, shown
from ..plugin_utils._actions.boot import BootProgram
from ..plugin_utils._actions.plan import PlanAction
from ..plugin_utils._layout_text import stated_layout
from ..plugin_utils._rebalance.orders import pinned_layout
from ..plugin_utils._rollout.omissions import misspelt_wishes
from ..plugin_utils._rollout.policy import Layouts, Policy
from ..plugin_utils._rollout.registry import BY_NAME, FIRST
from ..plugin_utils._rollout.selection import goes_back, is_switched_on, switched_on
from ..plugin_utils._settings_variables import plan_options
from ..plugin_utils._variables import Variables, change_timeout

_OPTIONS = ("persist", "protect", "services")
_ON_BUSY = ("fail", "wait", "skip")


class ActionModule(PlanAction):
    """Work out on the controller what is wanted, unless the task gives a layout."""

    program = BootProgram("mig")
    applied = "_mig_applied"

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        arguments = super().arguments(task_vars)
        if "layout" in arguments:
            return arguments
        variables = Variables(task_vars, self._templar)
        change_timeout(variables)  # A wrong one must show before any host changes.
        self._has_others, self._misspelt = switched_on(variables) != [FIRST], misspelt_wishes(variables)
        settings = {"settings": plan_options(variables)} if is_switched_on(BY_NAME["settings"], variables) else {}
        extras = {
            "describe": Policy.of(variables).describes,
            "kubernetes": is_switched_on(BY_NAME["kubernetes"], variables),
        }
        return {**extras, **arguments, **self._from_variables(variables), **settings}

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        if not is_switched_on(FIRST, Variables(task_vars or {}, self._templar)):
            return {"has_others": True}
        self._has_others, self._misspelt = False, []
        return {**super().run(tmp, task_vars), "has_others": self._has_others, "misspelt": self._misspelt}

    def _from_variables(self, variables: Variables) -> dict[str, Any]:
        """Read the mig role's variables."""
        options = {option: variables[f"mig_{option}"] for option in _OPTIONS if f"mig_{option}" in variables}
        if "mig_on_busy" in variables:
            options["on_busy"] = folded(variables["mig_on_busy"])
            if options["on_busy"] not in _ON_BUSY:
                raise Invalid(f"`mig_on_busy` must be one of {', '.join(_ON_BUSY)}, not {shown(options['on_busy'])}.")
        policy = Policy.of(variables)
        if not policy.may_wait:
            options["on_busy"] = "fail"
        waits = options.get("on_busy") == "wait"
        if policy.layouts is Layouts.WHOLE:
            # Skipping would leave the busy GPU's slices without their boot unit.
            return {**options, "layout": "all-disabled", "persist": False, "on_busy": "wait" if waits else "fail"}
        if policy.layouts is Layouts.PASS:
            return {**options, "layout": pinned_layout(variables)}
        if policy.layouts is Layouts.HISTORY:
            options["on_busy"] = "wait" if waits else "skip"  # A GPU that cannot go back must not strand the others.
            if not goes_back(FIRST, variables):
                return options
        layout = stated_layout(variables)
        if layout is not None:
            return {**options, "layout": layout}
        file, label = variables.text("mig_parted_file"), variables.text("mig_parted_label")
        if file:
            return {**options, "layout": self._parted_layout(file, label)}
        if label:
            raise Invalid("`mig_parted_label` is set, and `mig_parted_file` is not. Name the file.")
        return options

    def _parted_layout(self, file: str, label: str) -> list[dict[str, Any]]:
        # Imported here, since it brings the whole layout parser into every worker.
        from ..plugin_utils._mig_parted import layout_from_config
        from ..plugin_utils._mig_parted_wrappings import documents

        try:
            path = Path(file) if Path(file).is_file() else Path(self._find_needle("files", file))
            return layout_from_config(documents(path.read_bytes()), label)
        except (AnsibleError, OSError, yaml.YAMLError) as error:
            raise Invalid(f"Cannot read the mig-parted file {file}: {error}") from None
