# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, Mapping

import yaml
from ansible.errors import AnsibleError

from ..module_utils._core.errors import Invalid
from ..module_utils._core.values import boolean, switch
from ..plugin_utils._boot_program import BootPlanAction, BootProgram
from ..plugin_utils._layout_text import layout_from_text

_OPTIONS = ("on_busy", "persist", "protect", "services")
_CHAIN_SWITCHES = ("gpu_containers", "gpu_dcgm", "gpu_slurm", "_mig_teardown")


class ActionModule(BootPlanAction):
    """Settle on the controller what is wanted, and give every outcome a status."""

    program = BootProgram("mig")

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        arguments = super().arguments(task_vars)
        if boolean(arguments.pop("from_variables", False), "`from_variables`"):
            self._chains = self._chains_roles(task_vars)
            arguments = {"describe": self._chains, **arguments, **self._from_variables(task_vars)}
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
            return {"status": "invalid", "reason": "invalid", "summary": str(error), "msg": str(error)}
        if result.get("failed"):
            message = " ".join(str(result.get(key) or "") for key in ("msg", "module_stderr")).strip()
            return {"status": "broken", "reason": "driver", "summary": message, "msg": message}
        return result

    def _read(self, task_vars: Mapping[str, Any], name: str) -> Any:
        """Jinja's `default` would take a misspelt reference for no value."""
        try:
            return self._templar.template(task_vars.get(name))
        except AnsibleError as error:
            raise Invalid(f"`{name}` cannot be evaluated: {error}") from None

    def _chains_roles(self, task_vars: Mapping[str, Any]) -> bool:
        values = {name: self._read(task_vars, name) for name in _CHAIN_SWITCHES if name in task_vars}
        switches = [switch(values, name) for name in values]
        return any(switches) or "amd_partition_layout" in task_vars

    def _from_variables(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        """Read the mig role's variables."""
        read = partial(self._read, task_vars)

        def read_text(name: str) -> str:
            return str(read(name) or "").strip()

        options = {option: read(f"mig_{option}") for option in _OPTIONS if f"mig_{option}" in task_vars}
        if read("_mig_teardown"):
            # Skipping would leave the busy GPU's slices without their boot unit.
            on_busy = "wait" if options.get("on_busy") == "wait" else "fail"
            return {**options, "layout": "all-disabled", "persist": False, "on_busy": on_busy}
        for name in ("_mig_way_back", "mig_layout_override"):
            if read_text(name):
                return {**options, "layout": layout_from_text(read(name))}
        file, label = read_text("mig_parted_file"), read_text("mig_parted_label")
        if "mig_layout" in task_vars:
            if file:
                raise Invalid("Both `mig_layout` and `mig_parted_file` are set for this host. Keep one.")
            return {**options, "layout": layout_from_text(read("mig_layout"))}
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
