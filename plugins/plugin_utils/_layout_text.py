"""Layouts that reach the controller as text, from `-e key=value`, an INI inventory or a survey."""

from __future__ import annotations

from typing import Any

import yaml


def layout_from_text(layout: Any) -> Any:
    """Parse text as YAML. What does not parse goes on as it is, for the layout's own error."""
    if not isinstance(layout, str):
        return layout
    try:
        parsed = yaml.safe_load(layout)
    except yaml.YAMLError:
        return layout
    return parsed if isinstance(parsed, (dict, list)) else layout
