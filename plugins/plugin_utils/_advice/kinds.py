"""The kind of device that each job had, from its type, its node and the fleet."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import Iterable, Iterator, NamedTuple, Sequence

from ...module_utils._core.base.values import folded, some
from ...module_utils._core.slurm import gres
from .._fleet_facts import Entry
from .jobs import History, Job
from .site_hosts import SiteHost

_PROFILE = re.compile(r"(?<![a-z0-9.])(?:([0-9]+)c\.)?([0-9]+)g(?:\.([0-9]+)gb([-+][a-z.]+)?)?$")
# A job that is wrongly taken for one on a whole GPU queues in the replay, where in truth it had a slice at once.
_MOST_GUESSED = 0.03


class Kind(NamedTuple):
    model: str  # Empty if it may be any of several.
    profile: str
    share: float
    memory_mib: float


def kind_of(gpu: Entry, profile: str | None) -> Kind:
    """A slice's share is that of the compute units. Where the driver lists no profiles, it is that of memory."""
    model, memory, match = gpu["name"] or "", gpu["memory_total_mib"] or 0, _PROFILE.search(profile or "")
    if not profile:
        return Kind(model, "", 1.0, memory)
    if not match:
        count = len(gpu["devices"] or ()) or 1  # An AMD mode divides the GPU evenly.
        return Kind(model, profile, 1 / count, memory / count)
    compute, slices, gigabytes, suffix = match[1], int(match[2]), match[3], match[4] or ""
    listed = gpu["mig"]["profiles"] or ()
    # Some releases of Slurm round a slice's memory down, as in 3g.39gb.
    for one in sorted(listed, key=lambda one: one["memory_mib"]):
        other = _PROFILE.search(one["name"])
        is_alike = other and (one["slices"], other[4] or "") == (slices, suffix)
        if other and is_alike and (gigabytes is None or 0 <= int(other[3]) - int(gigabytes) <= 1):
            share = int(compute or slices) / max(each["slices"] for each in listed)
            return Kind(model, f"{compute}c.{one['name']}" if compute else one["name"], share, one["memory_mib"])
    size = int(gigabytes or 0) * 1024
    return Kind(model, match[0], min(size / memory, 1.0) if size and memory else 1.0, size or memory)


def present_kinds(host: SiteHost) -> Iterator[tuple[Kind, Entry]]:
    for gpu in host.offered:
        yield from ((kind_of(gpu, device["profile"]), device) for device in gpu["devices"] or ())


class _Pool:
    """The GPUs that a job may have run on."""

    def __init__(self, hosts: Sequence[SiteHost]) -> None:
        self.changed = max((host.changed for host in hosts), default=0)
        self._by_word: dict[str, set[Kind]] = {}
        self._models: dict[str, Entry] = {}
        seen = set()
        for host, gpu in [(one, gpu) for one in hosts for gpu in one.offered]:
            if gpu["name"] not in self._models or gpu["mig"]["profiles"]:
                self._models[gpu["name"]] = gpu
            listed = (one["name"] for one in gpu["mig"]["profiles"] or ())
            for profile in {None, *listed, *(device["profile"] for device in gpu["devices"] or ())}:
                if (key := (gpu["name"], profile, *host.renames.items())) not in seen:
                    seen.add(key)
                    for word in _words(gpu, profile, host):
                        self._by_word.setdefault(word, set()).add(kind_of(gpu, profile))
        self.whole = _common(kind_of(gpu, None) for gpu in self._models.values())
        self.present = {kind for host in hosts for kind, _device in present_kinds(host)}
        self.largest = _common(self.present)
        self.named = lru_cache(maxsize=None)(self._named)

    def _named(self, kind: str) -> Kind | None:
        word, models = folded(kind).replace(" ", "_"), self._models.values()
        if word in self._by_word:
            return _common(self._by_word[word] & self.present or self._by_word[word])
        gpus = [gpu for gpu in models if gres.model_name(gpu) in re.split(r"[-_.]", word)]
        profile = _PROFILE.search(word)
        if profile:
            return _common(kind_of(gpu, profile[0]) for gpu in gpus or models)
        return _common(kind_of(gpu, None) for gpu in gpus) if gpus else None


def with_kinds(history: History, hosts: Sequence[SiteHost], absent: Sequence[str] = ()) -> tuple[History, bool]:
    """Give each job its model, profile and share, and say whether any had to be guessed.

    `absent` names the hosts of the run that could not be read.
    """
    by_node, fleet = {host.node: host for host in hosts}, _Pool(hosts)
    pool_of = lru_cache(maxsize=None)(lambda node: _Pool([by_node[node]]) if node in by_node else fleet)
    knows_nodes = any(job.node in by_node for job in history.jobs)
    jobs, left_out, notes = [], Counter(history.left_out), list(history.notes)
    unknown_types, guessed = set(), 0
    for job in history.jobs:
        if knows_nodes and job.node not in by_node:
            left_out["ran on other nodes"] += 1
            continue
        pool = pool_of(job.node)
        kind = pool.named(job.type) if job.type else None
        if kind is None:
            unknown_types.add(job.type)
            kind = pool.largest if knows_nodes and _could_have_had(job, pool) else pool.whole
            guessed += pool.present != {kind} and any(one.profile for one in pool.present)
        jobs.append(job._replace(model=kind.model, profile=kind.profile, share=kind.share))
    doubts = []
    if absent and not knows_nodes:
        doubts.append(
            f"The jobs may also have run on {some(absent, 5)}, which could not be read. "
            "Run advise when all hosts answer, or name only those of this history in `gpu_hosts`."
        )
    if not knows_nodes and any(job.node for job in jobs):
        notes.append("No job ran on a node of this inventory, so all of them count as if they had.")
    if unknown_types - {""}:
        notes.append(f"These types name no device of the fleet: {some(sorted(unknown_types - {''}), 10)}.")
    if guessed:
        (doubts if guessed > _MOST_GUESSED * len(jobs) else notes).append(
            f"Jobs with no known type count as having had the largest device possible: {guessed:,}. "
            "Add each type to AccountingStorageTRES, as in gres/gpu:1g.10gb, or the column type to a CSV."
        )
    return replace(history, jobs=jobs, left_out=dict(left_out), notes=notes, doubts=doubts), bool(guessed)


def _could_have_had(job: Job, pool: _Pool) -> bool:
    return job.start >= pool.changed and (job.gpu_memory_mib or 0) <= pool.largest.memory_mib


def _words(gpu: Entry, profile: str | None, host: SiteHost) -> set[str]:
    """What Slurm may call the device."""
    full = gres.Device(gpu, {"profile": profile}, "").detected_name
    words = {gres.default_type(gpu, {"profile": profile}), full}
    return words | {folded(host.renames[word]) for word in words if host.renames.get(word)}


def _common(kinds: Iterable[Kind]) -> Kind:
    """The largest, with its model if all have the same."""
    found = sorted(kinds, key=lambda kind: (kind.share, kind.memory_mib, kind)) or [Kind("", "", 1.0, 0)]
    return found[-1] if len({kind.model for kind in found}) == 1 else found[-1]._replace(model="")
