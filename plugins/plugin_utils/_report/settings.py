"""A GPU's settings in words."""

from __future__ import annotations

from typing import Any

from ...module_utils._core.settings.model import COMPUTE_MODE, DEFAULT, ECC, PERSISTENCE, POWER_LIMIT, in_words
from .._fleet_facts import Entry

SETTING_NAMES = {PERSISTENCE: "persistence", POWER_LIMIT: "power limit", COMPUTE_MODE: "compute mode", ECC: "ECC"}


def setting_value(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{in_words(value)} W" if key == POWER_LIMIT else in_words(value)


def settings_in_words(gpu: Entry) -> dict[str, str]:
    """Each setting that the card has, by its key, with the wanted value if that is another."""
    settings, wanted = gpu.get("settings") or {}, dict(gpu["wanted_settings"] or {})
    if wanted.get(POWER_LIMIT) == DEFAULT:
        wanted[POWER_LIMIT] = settings.get("default_power_limit_w")
    texts = {}
    for key, name in SETTING_NAMES.items():
        if (value := settings.get(key)) is not None:
            texts[key] = f"{name} {setting_value(key, value)}"
            if wanted.get(key) not in (None, value):
                texts[key] += f" (wanted: {setting_value(key, wanted[key])})"
    return texts
