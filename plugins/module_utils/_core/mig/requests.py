"""The requests of mig_mode, gpu_instance and compute_instance, stated as goals for the one planner."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping, Sequence

from ..base.errors import Invalid
from ..base.values import folded, whole_number
from ..gpus.exclusion import Exclusion
from ..gpus.selection import Selection, parse_selection
from ..nvidia.model import Compute, Goal, Gpu, Instance, Request, Want
from ..nvidia.names import parse_compute, parse_instance_profile
from .goals import takes_part
from .layout import MAX_COUNT


class Unprepared(Invalid):
    """The request needs something that an earlier task could have made."""

    def __init__(self, message: str, gpus: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.gpus = gpus


def mode_request(options: Mapping[str, Any]) -> Request:
    enabled = options["state"] == "enabled"
    selection, excluded = _selection(options), Exclusion.of(options)
    goal = Goal("MIG on" if enabled else "MIG off", enabled=enabled, force=options["force"])
    return lambda gpus: {
        gpu.index: goal for gpu in excluded.in_service(selection, gpus) if takes_part(gpu, selection, enabled)
    }


def instance_request(options: Mapping[str, Any]) -> Request:
    present = options["state"] == "present"
    selection, excluded = _selection(options), Exclusion.of(options)
    count, start, instance_id = _numbers(options, "count", "start", "id")
    name = None if options["profile"] is None else parse_instance_profile(options["profile"])
    if present and name is None:
        raise Invalid("`state: present` needs a `profile`.")
    if start is not None and count not in (None, 1):
        raise Invalid("`start` asks for one instance at that position. Leave `count` out.")

    def goal(gpu: Gpu) -> Goal:
        profile = name.resolve(gpu) if name else None
        matching = [
            instance
            for instance in gpu.instances
            if profile in (None, instance.profile)
            and start in (None, instance.start)
            and instance_id in (None, instance.id)
        ]
        wants = [_as_it_is(instance) for instance in gpu.instances if instance not in matching]
        if present and profile:
            wanted = max(len(matching), 1) if count is None else count
            compute = (Compute(profile.slices),) if options["compute"] else ()
            wants += [Want(profile, start, compute, keep_compute=True)] * wanted
            asked = f"{wanted} x {profile.name}" if start is None else f"{profile.name} at {start}"
            asked += " beside its other instances" if len(wants) > wanted else ""
        else:
            asked = f"a layout without {', '.join(instance.label for instance in matching)}"
        return Goal(asked, choices=(tuple(wants),), force=options["force"])

    return lambda gpus: {gpu.index: goal(gpu) for gpu in _partitioned(gpus, selection, excluded, must_be=present)}


def compute_request(options: Mapping[str, Any]) -> Request:
    present = options["state"] == "present"
    selection, excluded = _selection(options), Exclusion.of(options)
    count, compute_id = _numbers(options, "count", "id")
    pattern, parent = (None, None) if options["profile"] is None else parse_compute(options["profile"])
    target = folded(options["gpu_instance"])
    if target in ("", "none"):
        # In check mode, the gpu_instance module has no id to pass on.
        kind = Unprepared if present else Invalid
        raise kind("`gpu_instance` is empty. Give the id of a GPU instance, a profile or `all`.")
    name = None if target == "all" else parse_instance_profile(options["gpu_instance"])

    def targets(gpu: Gpu) -> list[Instance]:
        # A number here is the instance's own id, not its profile's.
        instance_id = name.id if name else None
        profiles = {given.resolve(gpu) for given in (name, parent) if given and given.id is None}
        return [
            instance
            for instance in gpu.instances
            if instance_id in (None, instance.id) and profiles <= {instance.profile}
        ]

    def want(instance: Instance) -> Want:
        kind = pattern or (Compute(instance.profile.slices) if present else None)
        matching = [
            part
            for part in instance.compute
            if compute_id in (None, part.id)
            and (kind is None or (kind.slices == part.slices and kind.profile_id in (None, part.profile_id)))
        ]
        compute = [part for part in instance.compute if part not in matching]
        if present and kind:
            compute += [kind] * (max(len(matching), 1) if count is None else count)
        return replace(_as_it_is(instance), compute=tuple(compute), keep_compute=False)

    def request(gpus: Sequence[Gpu]) -> dict[int, Goal]:
        goals = {}
        lacking = f"no GPU instance that matches `gpu_instance: {target}`" + (f" and {parent.text}" if parent else "")
        for gpu in _partitioned(gpus, selection, excluded, must_be=present and not selection.is_all):
            chosen = targets(gpu)
            if chosen:
                wants = [want(instance) if instance in chosen else _as_it_is(instance) for instance in gpu.instances]
                goals[gpu.index] = Goal("the requested compute instances", choices=(tuple(wants),))
            elif present and not selection.is_all:
                raise Unprepared(f"{gpu.label} has {lacking}. Create one with the gpu_instance module.")
        if present and not goals and any(gpu.supported for gpu in gpus):
            raise Unprepared(f"This host has {lacking}. Create one with the gpu_instance module.")
        return goals

    return request


def _selection(options: Mapping[str, Any]) -> Selection:
    if options["gpus"] is None and options["state"] == "absent":
        raise Invalid("`state: absent` needs `gpus`. Write `gpus: all` to mean every GPU.")
    return parse_selection("all" if options["gpus"] is None else options["gpus"])


def _numbers(options: Mapping[str, Any], *keys: str) -> list[int | None]:
    if options["state"] == "absent" and options["count"] is not None:
        raise Invalid("`count` goes with `state: present`, where it also removes what is too many.")
    if options["state"] == "present" and options["id"] is not None:
        raise Invalid("`id` goes with `state: absent`: the driver chooses the id of a new instance.")
    return [None if options[key] is None else whole_number(options[key], f"`{key}`", MAX_COUNT) for key in keys]


def _partitioned(gpus: Sequence[Gpu], selection: Selection, excluded: Exclusion, must_be: bool) -> list[Gpu]:
    chosen = [gpu for gpu in excluded.in_service(selection, gpus) if takes_part(gpu, selection, must_be)]
    off = [gpu for gpu in chosen if not gpu.enabled]
    if must_be and off:
        remedy = "It is pending: reboot the host" if off[0].pending else "Enable it with the mig_mode module"
        message = f"{off[0].label} has MIG off, so it cannot hold instances. {remedy}."
        raise Unprepared(message, [gpu.index for gpu in off])
    return [gpu for gpu in chosen if gpu.enabled]


def _as_it_is(instance: Instance) -> Want:
    return Want(instance.profile, instance.start, keep_compute=True)
