"""The results of mig_mode, gpu_instance and compute_instance, which a play may chain in check mode too."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping

from ..gpus.exclusion import Exclusion
from ..nvidia.driver import read_gpus
from .converge import apply_request, without_created
from .host_plan import HostPlan, predicted
from .requests import Unprepared, compute_request, instance_request, mode_request


def set_mode(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    return without_created(apply_request(mode_request(options), options, check_mode, leave_pending=True))


def set_instances(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    request = instance_request(options)
    try:
        return apply_request(request, options, check_mode)
    except Unprepared as error:
        if not check_mode:
            raise
        gpus = [
            replace(gpu, enabled=True, pending=True) if gpu.index in error.gpus else gpu
            for gpu in read_gpus(Exclusion.of(options))
        ]
        if all(gpu.profiles for gpu in gpus if gpu.enabled):
            return _assuming(error, predicted(gpus, HostPlan(gpus, request).plans))
        unknown = [{"gpu": index, "id": None, "profile": None, "start": None} for index in error.gpus]
        return _assuming(error, {**predicted(gpus, []), "changed": True, "created": unknown})


def set_compute_instances(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    try:
        return without_created(apply_request(compute_request(options), options, check_mode))
    except Unprepared as error:
        if not check_mode:
            raise
        return _assuming(error, {**without_created(predicted(read_gpus(Exclusion.of(options)), [])), "changed": True})


def _assuming(error: Unprepared, result: Mapping[str, Any]) -> dict[str, Any]:
    warning = f"Check mode assumes that an earlier task takes care of this: {error}"
    return {**result, "provisional": True, "reboot_required": False, "warnings": [warning]}
