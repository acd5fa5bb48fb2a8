"""The layouts that an earlier run published, read for the playbook rollback."""

from __future__ import annotations

from typing import Any, Collection, Mapping

import yaml

from ...module_utils._core.errors import Invalid, refuse
from ...module_utils._core.values import clean, shown
from .registry import PARTICIPANTS

ARTIFACT = "gpu_previous_layouts"
MOST_LETTERS = 50_000_000  # 10,000 hosts of eight GPUs, with seven slices each, have about 40 million.

_VARIABLES = [participant.way_back for participant in PARTICIPANTS if participant.way_back]


def previous_layouts(given: Any, inventory: Collection[str]) -> dict[str, Any]:
    """Take all of a job's artifacts or only that one, as data or as the text that AWX shows."""
    content = _parsed(given) if isinstance(given, str) else given
    layouts = content.get(ARTIFACT, content) if isinstance(content, Mapping) else content
    if not isinstance(layouts, Mapping) or not layouts:
        raise Invalid(f"`{ARTIFACT}` names no host, so there is nothing to go back to. Give what apply published.")
    refuse(problem for host, variables in layouts.items() if (problem := _problem(str(host), variables, inventory)))
    return {str(host): dict(variables) for host, variables in layouts.items()}


def _parsed(text: str) -> Any:
    if len(text) > MOST_LETTERS:
        raise Invalid(f"`{ARTIFACT}` has {len(text)} letters; the limit is {MOST_LETTERS}.")
    try:
        return yaml.safe_load(clean(text.expandtabs()) if text.lstrip("\ufeff \t\r\n").startswith("{") else text)
    except (yaml.YAMLError, RecursionError) as error:
        raise Invalid(f"`{ARTIFACT}` is neither YAML nor JSON: {error}") from None


def _problem(host: str, variables: Any, inventory: Collection[str]) -> str | None:
    """Only layouts are taken. Any other variable could change how the host is reached."""
    if host not in inventory:
        return f"`{ARTIFACT}` names {shown(host)}, which is not in the inventory."
    if not isinstance(variables, Mapping) or not variables or not set(variables).issubset(_VARIABLES):
        return f"`{ARTIFACT}` may give {host} only {', '.join(_VARIABLES)}, not {shown(variables)}."
    return None
