"""The settings that somebody has made on a host."""

from __future__ import annotations

import json
from typing import Any

from ..gpus.exclusion import Exclusion
from ..nvidia.driver import Driver
from ..nvidia.nvml import optional_session
from ..settings.driver import read_settings
from ..settings.model import DEFAULT, ECC, PERSISTENCE, Settings
from ..settings.planner import VOLATILE
from .layouts import selection


def settings_in_force(excluded: Exclusion) -> Any:
    """The value for `gpu_settings`: one map if all GPUs are alike, and empty if they have only their defaults."""
    with optional_session() as nvml:
        gpus = Driver(nvml).snapshot(excluded) if nvml else []
        made = {gpu.index: _made(read_settings(nvml, gpu)) for gpu in gpus if nvml and gpu not in excluded}
    alike: dict[str, list[int]] = {}
    for index, values in made.items():
        alike.setdefault(json.dumps(values), []).append(index)
    if len(alike) == 1:
        return next(iter(made.values()))
    return [{"gpus": selection(indexes), **made[indexes[0]]} for indexes in alike.values() if made[indexes[0]]]


def _made(now: Settings) -> dict[str, Any]:
    """Persistence alone is left to nvidia-persistenced. ECC is on from the factory on data-centre cards."""
    values = {key: now.spelled(key) for key in VOLATILE if now.spelled(key) not in (None, DEFAULT)}
    if values and now.persistence:
        values = {PERSISTENCE: True, **values}
    return {**values, ECC: False} if now.ecc is now.ecc_pending is False else values
