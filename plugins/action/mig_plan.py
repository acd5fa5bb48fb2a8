# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import yaml
from ansible.errors import AnsibleError

from ..module_utils._core.errors import DriverError, Invalid
from ..module_utils._core.plans import refusal
from ..module_utils._core.values import boolean
from ..plugin_utils._boot_program import BootPlanAction, BootProgram
from ..plugin_utils._layout_text import layout_from_text
from ..plugin_utils._rollout.participant import TEARDOWN
from ..plugin_utils._rollout.registry import has_company
from ..plugin_utils._variables import Variables

_OPTIONS = ("on_busy", "persist", "protect", "services")


class ActionModule(BootPlanAction):
    """Settle on the controller what is wanted, and give every outcome a status."""

    program = BootProgram("mig")

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        arguments = super().arguments(task_vars)
        if boolean(arguments.pop("from_variables", False), "`from_variables`"):
            variables = Variables(task_vars, self._templar)
            self._chains = has_company(variables)
            describe = self._chains and not boolean(arguments.get("brief", False), "`brief`")
            arguments = {"describe": describe, **arguments, **self._from_variables(variables)}
        if arguments.get("layout", "") is None:
            arguments["layout"] = ""  # On the host, a null could not be told from no layout at all.
        return arguments

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self._chains = False
        result = self._with_status(tmp, task_vars)
        return {**result, "chains": self._chains and not result.get("unreachable")}

    def _with_status(self, tmp: None, task_vars: dict[str, Any] | None) -> dict[str, Any]:
        try:
            result = super().run(tmp, task_vars)
        except Invalid as error:
            return refusal(error)
        if result.get("failed"):
            message = " ".join(str(result.get(key) or "") for key in ("msg", "module_stderr")).strip()
            return refusal(DriverError(message))
        return result

    def _from_variables(self, variables: Variables) -> dict[str, Any]:
        """Read the mig role's variables."""
        options = {option: variables[f"mig_{option}"] for option in _OPTIONS if f"mig_{option}" in variables}
        if variables.get(TEARDOWN):
            # Skipping would leave the busy GPU's slices without their boot unit.
            on_busy = "wait" if options.get("on_busy") == "wait" else "fail"
            return {**options, "layout": "all-disabled", "persist": False, "on_busy": on_busy}
        if variables.text("mig_layout_override"):
            return {**options, "layout": layout_from_text(variables["mig_layout_override"])}
        file, label = variables.text("mig_parted_file"), variables.text("mig_parted_label")
        if "mig_layout" in variables:
            if file:
                raise Invalid("Both `mig_layout` and `mig_parted_file` are set for this host. Keep one.")
            return {**options, "layout": layout_from_text(variables["mig_layout"])}
        if file:
            return {**options, "layout": self._parted_layout(file, label)}
        if label:
            raise Invalid("`mig_parted_label` is set, and `mig_parted_file` is not. Name the file.")
        return options

    def _parted_layout(self, file: str, label: str) -> list[dict[str, Any]]:
        # Imported here, since it brings the whole layout parser into every worker.
        from ..plugin_utils._mig_parted import layout_from_config

        try:
            path = Path(file) if Path(file).is_file() else Path(self._find_needle("files", file))
            return layout_from_config(yaml.safe_load(path.read_bytes()), label)
        except (AnsibleError, OSError, yaml.YAMLError) as error:
            raise Invalid(f"Cannot read the mig-parted file {file}: {error}") from None
