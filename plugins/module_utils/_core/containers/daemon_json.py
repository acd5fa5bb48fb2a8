"""Docker's daemon.json: reading it without loss, and adding the nvidia runtime."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..base.errors import DriverError

RUNTIME = {"args": [], "path": "nvidia-container-runtime"}


def read_settings(path: Path) -> dict[str, Any]:
    """Like dockerd, take a missing or blank file for no settings."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        settings = json.loads(text.strip() or "{}", object_pairs_hook=_without_repeats)
        if not isinstance(settings, dict):
            raise ValueError("it is not a JSON object")
        for key in ("runtimes", "features"):
            if not isinstance(settings.get(key) or {}, dict):
                raise ValueError(f'"{key}" is not a JSON object')
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise DriverError(f"{path} cannot be read and was left alone: {error}. Repair it, then run again.") from None
    return settings


def additions(settings: dict[str, Any], default_runtime: bool, cdi_feature: bool) -> dict[str, Any]:
    """Return what the settings lack. An nvidia runtime or a CDI switch that the site has set stays as it is."""
    lacking: dict[str, Any] = {}
    if not (settings.get("runtimes") or {}).get("nvidia"):
        lacking["runtimes"] = {"nvidia": RUNTIME}
    if default_runtime and settings.get("default-runtime") != "nvidia":
        lacking["default-runtime"] = "nvidia"
    if cdi_feature and "cdi" not in (settings.get("features") or {}):
        lacking["features"] = {"cdi": True}
    return lacking


def merged(settings: dict[str, Any], lacking: dict[str, Any]) -> dict[str, Any]:
    nested = {key: {**(settings.get(key) or {}), **value} for key, value in lacking.items() if isinstance(value, dict)}
    return {**settings, **lacking, **nested}


def encoded(settings: dict[str, Any]) -> bytes:
    return f"{json.dumps(settings, indent=4, ensure_ascii=False)}\n".encode()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Writing such a file back would drop one of the two values."""
    keys = [key for key, __ in pairs]
    for key in keys:
        if keys.count(key) > 1:
            raise ValueError(f'"{key}" appears twice')
    return dict(pairs)
