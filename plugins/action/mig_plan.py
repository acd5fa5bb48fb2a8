# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import yaml
from ansible.errors import AnsibleError

from ..module_utils._core.base.errors import Invalid
from ..module_utils._core.base.values import boolean, folded, shown
from ..module_utils._core.run.plans import Status
from ..plugin_utils._boot_program import BootProgram
from ..plugin_utils._layout_text import stated_layout
from ..plugin_utils._plan_action import PlanAction
from ..plugin_utils._rebalance.orders import pinned_layout
from ..plugin_utils._rollout.omissions import misspelt_wishes
from ..plugin_utils._rollout.participant import REBALANCE, ROLLBACK, SELFTEST, TEARDOWN
from ..plugin_utils._rollout.registry import BY_NAME, FIRST, has_company
from ..plugin_utils._rollout.turn import IN_SITE_TASKS
from ..plugin_utils._settings_variables import plan_options
from ..plugin_utils._variables import Variables, change_timeout

_OPTIONS = ("persist", "protect", "services")
_ON_BUSY = ("fail", "wait", "skip")


class ActionModule(PlanAction):
    """Settle on the controller what is wanted."""

    program = BootProgram("mig")
    applied = "_mig_applied"

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        arguments = super().arguments(task_vars)
        if boolean(arguments.pop("from_variables", False), "`from_variables`"):
            variables = Variables(task_vars, self._templar)
            change_timeout(variables)  # A wrong one must show before any host changes.
            self._chains, self._misspelt = has_company(variables), misspelt_wishes(variables)
            describe = self._chains and not boolean(arguments.get("brief", False), "`brief`")
            arguments = {"describe": describe, **arguments, **self._from_variables(variables)}
            if BY_NAME["settings"].is_switched_on(variables):
                arguments["settings"] = plan_options(variables)
        return arguments

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        if SELFTEST in (task_vars or {}) and IN_SITE_TASKS not in (task_vars or {}):
            # A selftest applies nothing of the inventory, so there is no need to ask the host.
            return {"status": Status.CONVERGED.value, "summary": "no drift", "chains": True}
        self._chains, self._misspelt = False, []
        result = super().run(tmp, task_vars)
        return {**result, "chains": self._chains and not result.get("unreachable"), "misspelt": self._misspelt}

    def _from_variables(self, variables: Variables) -> dict[str, Any]:
        """Read the mig role's variables."""
        options = {option: variables[f"mig_{option}"] for option in _OPTIONS if f"mig_{option}" in variables}
        if "mig_on_busy" in variables:
            options["on_busy"] = folded(variables["mig_on_busy"])
            if options["on_busy"] not in _ON_BUSY:
                raise Invalid(f"`mig_on_busy` must be one of {', '.join(_ON_BUSY)}, not {shown(options['on_busy'])}.")
        if variables.get(TEARDOWN):
            # Skipping would leave the busy GPU's slices without their boot unit.
            on_busy = "wait" if options.get("on_busy") == "wait" else "fail"
            return {**options, "layout": "all-disabled", "persist": False, "on_busy": on_busy}
        if variables.get(REBALANCE):
            return {**options, "layout": pinned_layout(variables), "on_busy": "fail"}
        if ROLLBACK in variables and options.get("on_busy") != "wait":
            options["on_busy"] = "skip"  # A GPU that cannot go back must not strand the others.
        if FIRST.stays_out_of_rollback(variables):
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
