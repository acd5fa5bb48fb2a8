"""The boot job that restores the stored settings."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ..nvidia.at_boot import restore_each
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml
from ..run import boot_records
from ..run.boot_job import log
from .driver import read_settings
from .executor import written
from .planner import make_plan

RECORD = boot_records.SETTINGS


def main(stored: Mapping[str, Any]) -> None:
    """Each setting is a part of its own, since a new card may refuse just one."""
    parts = ((address, {key: value}) for address, values in stored["settings"].items() for key, value in values.items())
    restore_each("settings", parts, stored["models"], _restore)


def _restore(nvml: Nvml, _gpus: Sequence[Gpu], gpu: Gpu, setting: dict[str, Any]) -> None:
    plan = make_plan([read_settings(nvml, gpu)], {gpu.index: setting}, {}, must_last=False)
    with written(nvml, plan.writes, log):
        pass
