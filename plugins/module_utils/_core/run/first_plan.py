"""The one module run that a converged host costs."""

from __future__ import annotations

from typing import Any, Mapping

from ..mig.role_plan import plan_role


def plan_host(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `mig_plan`, which carries the plan of the settings where the host has any."""
    result = plan_role(options)
    if options["settings"] is None:
        return result
    from ..settings.role_plan import plan_role as plan_settings  # A host compiles what it imports.

    return {**result, "settings_plan": plan_settings(options["settings"], result.get("coming_gpus", ()))}
