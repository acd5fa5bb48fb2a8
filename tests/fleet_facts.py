"""Facts of made-up fleets of the simulator's cards, for sizes at which no simulator could run."""

import json
import random
from datetime import datetime, timezone
from functools import lru_cache

from ansible_collections.slicewise.gpu.plugins.module_utils._core.amd.holders import amd_rule
from ansible_collections.slicewise.gpu.plugins.module_utils._core.amd.inventory import amd_listing
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.holder import Holder, Kind
from ansible_collections.slicewise.gpu.plugins.module_utils._core.gpus.exclusion import Exclusion
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig import steps
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia import facts, model
from ansible_collections.slicewise.gpu.plugins.plugin_utils._fleet_reading import reading
from ansible_collections.slicewise.gpu.plugins.plugin_utils._report.data import fleet_report
from ansible_collections.slicewise.gpu.plugins.plugin_utils._report.files import report_files
from brute_force import Existing, Part, all_fillings, all_layouts, profiles
from gpusim import MIG_MODELS, MODELS

JOB = (Holder(Kind.PROCESS, "4000", "python"),)


@lru_cache(maxsize=None)
def _profiles(key):
    return {
        p.name: model.Profile(p.id, p.name, p.slices, p.memory_mib, p.sms, p.max_count, p.starts, p.size, p.media)
        for p in MODELS[key].profiles
    }


def _instance(key, uuid, number, existing):
    offered = profiles(key)[existing.profile].compute
    compute = tuple(
        model.Compute(
            part.slices,
            max((other for other in offered if other.slices == part.slices), key=lambda other: other.sms).id,
            part.start,
            id=position,
            uuid=f"MIG-{uuid}-{existing.start:04x}-{position:04x}",
            device_index=number + position,
            holders=JOB if part in existing.busy else (),
        )
        for position, part in enumerate(sorted(existing.parts))
    )
    shapes = tuple(model.ComputeProfile(p.id, p.slices, len(p.starts), p.sms, p.starts, p.size) for p in offered)
    return model.Instance(_profiles(key)[existing.profile], existing.start, compute, existing.start + 1, shapes)


def gpu(key, index, contents=None, *, busy=False, serial=0):
    """One entry of `gpus`. `contents` are brute_force.Existing, or None for MIG off. `busy` holds the whole GPU."""
    card, uuid = MODELS[key], f"{serial:08x}-{index:04x}"
    instances = []
    for existing in sorted(contents or (), key=lambda existing: existing.start):
        instances.append(_instance(key, uuid, sum(len(other.compute) for other in instances), existing))
    snapshot = model.Gpu(
        index=index,
        uuid=f"GPU-{uuid}",
        name=card.name,
        pci_address=f"0000:{0x10 * index + 7:02x}:00.0",
        pci_id=card.pci_id,
        pci_subsystem_id=0x10DE,
        memory_mib=card.memory_mib,
        supported=bool(card.profiles),
        enabled=contents is not None,
        pending=contents is not None,
        profiles=tuple(_profiles(key).values()),
        instances=tuple(instances),
        holders=JOB if busy else (),
    )
    entry = facts.gpu_entry(snapshot)
    jobs = [{"pid": 4000 + n, "name": "python", "memory_mib": 900} for n, d in enumerate(entry["devices"]) if d["busy"]]
    return json.loads(json.dumps({**entry, "driver_version": "580.65.06", "processes": jobs}))


def sliced(key, *texts):
    """Contents from texts such as "3g.40gb@4", with a trailing ! for a busy one."""
    contents = []
    for text in texts:
        name, start = text.rstrip("!").split("@")
        parts = frozenset({Part(profiles(key)[name].slices, 0)})
        contents.append(Existing(name, int(start), parts, parts if text.endswith("!") else frozenset()))
    return contents


def named(entry, names):
    """Give names to the slices of a GPU's entry, by their starts."""
    for instance in entry["mig"]["instances"]:
        instance["name"] = names.get(instance["start"])
        for device in entry["devices"]:
            if device["gpu_instance_id"] == instance["id"]:
                device["name"] = instance["name"]
    return entry


def random_contents(rng, key, busy=0.3, odd=0.0):
    """Any legal layout. `odd` is the share of instances that are empty or divided."""
    contents = []
    for name, start in rng.choice(all_layouts(key)):
        slices = profiles(key)[name].slices
        parts = rng.choice(all_fillings(key, name)) if rng.random() < odd else frozenset({Part(slices, 0)})
        contents.append(Existing(name, start, parts, frozenset(part for part in sorted(parts) if rng.random() < busy)))
    return contents


def mixed_fleet(hosts, seed=1):
    """Hosts of 8 GPUs of any MIG model. A tenth are whole, the others have any layout, and 30% of devices are busy."""
    rng, fleet = random.Random(seed), {}
    for number in range(hosts):
        key = rng.choice(MIG_MODELS)
        fleet[f"node{number:04}"] = [
            gpu(key, index, busy=rng.random() < 0.3, serial=number)
            if rng.random() < 0.1
            else gpu(key, index, random_contents(rng, key), serial=number)
            for index in range(8)
        ]
    return fleet


def host_results(gpus, planned=()):
    """What the fleet role registers for a host. `planned` are its drifting GPUs as they should be."""
    before = {entry["index"]: entry for entry in gpus}
    walks = [steps.steps_between(facts.from_facts(before[one["index"]]), facts.from_facts(one)) for one in planned]
    plan = {
        "actions": [step.as_dict() for walk in walks for step in walk],
        "status": "differs" if planned else "converged",
        "summary": "1 instance destroyed, 1 created" if planned else "no drift",
        "planned_gpus": list(planned),
        "changing_gpus": [entry["index"] for entry, walk in zip(planned, walks) if walk],
        "busy_gpus": [],
        "entries": [{"gpus": "all"}],
    }
    return {"_fleet_facts": {"ansible_facts": {"gpus": gpus, "gpu_errors": []}}, "_gpu_plan_mig": plan}


def last_change(**fields):
    """A host's newest change, as gpu_facts returns it."""
    times = {"began": 1767322800, "ended": 1767322860}
    who = {"playbook": "apply", "user": "ml", "controller": "head"}
    return {
        "run": "20260102-0300-4f2a",
        **who,
        **times,
        "outcome": "changed",
        "reason": None,
        "summary": "GPU 0",
        **fields,
    }


def report_of(results):
    """The report's files for a mapping from hosts to host_results."""
    readings = [reading(host, variables) for host, variables in results.items()]
    return report_files(fleet_report(readings, datetime(2026, 1, 2, 3, 4, tzinfo=timezone.utc)))


def amd_facts():
    """The AMD entries of the host that the test has entered."""
    return amd_listing(Exclusion(), amd_rule()).complete()


def add_settings_plan(results, plan):
    """As the planning of a host with `gpu_settings` leaves it."""
    results["_gpu_plan_mig"]["has_others"] = True
    results.update(_gpu_progress={"participants": ["mig", "settings"]}, _gpu_plan_settings=plan)
