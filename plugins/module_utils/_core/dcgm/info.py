"""What DCGM knows of a host."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ..base.values import whole_number
from ..gpus.exclusion import Exclusion
from ..gpus.selection import parse_selection
from ..holders.nvidia import mark
from ..holders.rule import BusyRule
from ..nvidia.driver import read_gpus
from ..nvidia.model import Gpu
from . import health, output
from .dcgmi import attempt, parsed, read_entities, version
from .devices import required, slices, whole
from .groups import read_groups
from .output import Entity, Place

# Unsupported, the closed-source module is not installed, and no profiling on this GPU.
_NO_PROFILING = (250, 223, 220)


def describe(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `dcgm_info`."""
    level = (
        None
        if options["diagnostics"] is None
        else whole_number(options["diagnostics"], "`diagnostics`", most=4, least=1)
    )
    gpus = required(read_gpus(Exclusion.of(options)))
    wanted = parse_selection(options["gpus"])
    selected = wanted.pick(gpus)
    entities = read_entities()
    result = {
        "changed": False,
        "version": version(),
        "entities": _described(entities, gpus),
        "groups": [
            {"id": group.id, "name": group.name, "entities": [entity.label for entity in group.members]}
            for group in read_groups()
        ],
        "profiling_fields": _profiling_fields(entities, gpus),
        "health": health.read_health(),
    }
    if level is not None:
        reason = health.reason_to_skip(level, gpus, wanted.pick(mark(gpus, BusyRule())))
        if reason or check_mode:
            result["diagnostics"] = health.skipped(reason or "Diagnostics do not run in check mode.")
        else:
            result["diagnostics"] = health.diagnose(level, [whole(gpu).entity(entities) for gpu in selected])
    return result


def _described(entities: Mapping[Place, Entity], gpus: Sequence[Gpu]) -> list[dict[str, Any]]:
    indexes = {gpu.uuid: gpu.index for gpu in gpus}
    devices = {device.place: device for gpu in gpus for device in (whole(gpu), *slices(gpu))}
    profiles = {Place(gpu.uuid, instance.id): instance.profile.name for gpu in gpus for instance in gpu.instances}
    described = []
    for place, entity in entities.items():
        # A full-size compute instance is the same device as its GPU instance.
        parent = place._replace(compute_instance_id=None)
        device = devices.get(place) or devices.get(parent)
        described.append(
            {
                "entity": entity.label,
                "gpu": indexes.get(place.gpu_uuid),
                "gpu_instance_id": place.gpu_instance_id,
                "compute_instance_id": place.compute_instance_id,
                "selector": device.selector if device else None,
                "uuid": device.uuid if device else None,
                "profile": device.profile if device else profiles.get(place),
            }
        )
    return described


def _profiling_fields(entities: Mapping[Place, Entity], gpus: Sequence[Gpu]) -> list[dict[str, Any]]:
    offering: dict[tuple[int, str], list[int]] = {}
    for gpu in gpus:
        entity = entities.get(whole(gpu).place)
        if entity is None:
            continue
        answer = attempt("profile", "-l", "-i", str(entity.id))
        if answer.returncode in _NO_PROFILING:
            continue
        for field in parsed(output.parse_profiling_fields, answer).items():
            offering.setdefault(field, []).append(gpu.index)
    return [{"id": number, "name": name, "gpus": indexes} for (number, name), indexes in sorted(offering.items())]
