"""The one module run that a converged host costs."""

from __future__ import annotations

from typing import Any, Mapping

from .mig.survey import survey


def plan_host(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `mig_plan`, which carries the plan of the settings where the host has any."""
    result = survey(options)
    if options["settings"] is None:
        return result
    from .settings.survey import survey as survey_settings  # A host compiles what it imports.

    return {**result, "settings_plan": survey_settings(options["settings"], result.get("coming_gpus", ()))}
