"""The variables of the gpu_settings role, as the options of its plan."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.base.values import switch
from ._actions.boot import BootProgram
from ._layout_text import layout_from_text, refuse_oversized
from ._variables import Variables, check_precedence

PROGRAM = BootProgram("settings")


def plan_options(variables: Variables) -> dict[str, Any]:
    check_precedence(variables)
    name = "gpu_settings_override" if variables.text("gpu_settings_override") else "gpu_settings"
    refuse_oversized(variables.as_given.get(name))
    return {
        "settings": layout_from_text(variables.get(name)),
        "is_override": name == "gpu_settings_override",
        "persist": "gpu_settings_persist" not in variables or switch(variables, "gpu_settings_persist"),
        "allow_reboot": switch(variables, "mig_allow_reboot"),
        "protect": variables.get("mig_protect"),
        "services": variables.get("mig_services"),
        "digest": PROGRAM.digest,
    }
