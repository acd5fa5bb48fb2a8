"""Layouts as they reach the controller: as data, or as text from `-e key=value`, a survey or the vault."""

from __future__ import annotations

from typing import Any, Mapping

import yaml
from ansible.module_utils.common.collections import is_string

from ..module_utils._core.base.errors import Invalid
from ._variables import Variables, check_precedence

# A layout that pins every compute instance of 64 GPUs has 4,000 values on 6 levels.
MOST_VALUES = 10_000
MOST_LEVELS = 12
MOST_LETTERS = 65_536


def stated_layout(variables: Variables) -> Any:
    """The MIG layout that a host's variables hold. None if they hold none, as with a mig-parted file."""
    check_precedence(variables)
    refuse_oversized([variables.as_given.get(name) for name in ("mig_layout_override", "mig_layout")])
    if variables.text("mig_layout_override"):
        return layout_from_text(variables["mig_layout_override"])
    if "mig_layout" not in variables:
        return None
    if variables.text("mig_parted_file"):
        raise Invalid("Both `mig_layout` and `mig_parted_file` are set for this host. Keep one.")
    layout = layout_from_text(variables["mig_layout"])
    return "" if layout is None else layout


def layout_from_text(layout: Any) -> Any:
    """Parse text as YAML. What does not parse goes on as it is, for the layout's own error."""
    refuse_oversized(layout)
    if not is_string(layout):
        return layout
    text = str(layout)
    try:
        _refuse_deep_text(text)
        parsed = yaml.safe_load(text)
    except yaml.YAMLError:
        return text
    refuse_oversized(parsed)
    return parsed if isinstance(parsed, (dict, list)) else text


def refuse_oversized(layout: Any) -> None:
    """Stop at the limit, since Ansible takes long to evaluate and send what the host would refuse."""
    waiting, values, letters = [(layout, 1)], 0, 0
    while waiting:
        value, level = waiting.pop()
        is_nested = isinstance(value, (Mapping, list, tuple))
        values += len(value) if is_nested else 0
        letters += len(value) if isinstance(value, str) else 0
        if values > MOST_VALUES or level > MOST_LEVELS or letters > MOST_LETTERS:
            raise _oversized()
        if is_nested:
            items = [*value, *value.values()] if isinstance(value, Mapping) else value
            waiting += [(item, level + 1) for item in items]


def _refuse_deep_text(text: str) -> None:
    level = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        level += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if level > MOST_LEVELS:
            raise _oversized()


def _oversized() -> Invalid:
    return Invalid(
        f"The layout is too large. It may have {MOST_VALUES} values, {MOST_LEVELS} levels and {MOST_LETTERS} letters."
    )
