# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml
from ansible.errors import AnsibleError

from ..module_utils._core.errors import Invalid
from ..plugin_utils._layout_text import layout_from_text
from ..plugin_utils._shipping import BootPlanAction


class ActionModule(BootPlanAction):
    """Settle on the controller which layout is wanted, and give every outcome a status."""

    def arguments(self) -> dict[str, Any]:
        arguments = super().arguments()
        override, file, label = (arguments.pop(key, None) for key in ("override", "parted_file", "parted_label"))
        if override is not None and str(override).strip():
            arguments["layout"] = layout_from_text(override)
        elif file and "layout" in arguments:
            raise Invalid("Both `mig_layout` and `mig_parted_file` are set for this host. Keep one.")
        elif file:
            arguments["layout"] = self._parted_layout(str(file).strip(), label)
        elif label and "layout" not in arguments:
            raise Invalid("`mig_parted_label` is set, and `mig_parted_file` is not. Name the file.")
        elif arguments.get("layout", "") is None:
            arguments["layout"] = ""  # On the host, a null could not be told from no layout at all.
        return arguments

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            result = super().run(tmp, task_vars)
        except Invalid as error:
            return {"status": "invalid", "reason": "invalid", "summary": str(error), "msg": str(error)}
        if result.get("failed"):
            result.update(status="broken", summary=result.get("msg"))
        return result

    def _parted_layout(self, file: str, label: Any) -> list[dict[str, Any]]:
        # Imported here, since it brings the whole layout parser into every worker.
        from ..plugin_utils._mig_parted import layout_from_config

        try:
            path = Path(file) if Path(file).is_file() else Path(self._find_needle("files", file))
            return layout_from_config(yaml.safe_load(path.read_bytes()), label)
        except (AnsibleError, OSError, yaml.YAMLError) as error:
            raise Invalid(f"Cannot read the mig-parted file {file}: {error}") from None
