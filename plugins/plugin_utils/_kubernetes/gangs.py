"""The gangs of Volcano and KAI, and Volcano's queues: which waiting pods may start, and only with which others."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from .api import Api, ApiError
from .placement import amounts, requests
from .pod import Pod

_VOLCANO, _KAI = ("scheduling.volcano.sh", "v1beta1"), ("scheduling.run.ai", "v2alpha2")
_ANNOTATIONS = {"scheduling.k8s.io/group-name": _VOLCANO, "pod-group-name": _KAI}


class GroupName(NamedTuple):
    system: tuple[str, str]
    namespace: str
    name: str


class Eligibility(NamedTuple):
    since: float
    gang: tuple[str, int] | None = None  # Its name, and how many of its waiting pods must start together.
    ignored_because: str | None = None


def group_of(pod: Pod) -> GroupName | None:
    found = ((system, pod.annotations[key]) for key, system in _ANNOTATIONS.items() if key in pod.annotations)
    return next((GroupName(system, pod.namespace, name) for system, name in found), None)


@dataclass
class PodGroups:
    groups: dict[GroupName, Mapping[str, Any]] = field(default_factory=dict)
    queues: dict[str, Mapping[str, Any]] = field(default_factory=dict)  # Volcano's. KAI names its quota on the pod.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, api: Api, pods: Iterable[Pod]) -> PodGroups:
        """Only a system that these pods belong to is asked."""
        found = cls()
        for system in sorted({group.system for group in map(group_of, pods) if group}):
            for one in found._listed(api, system, "podgroups", "Each pod counts alone, even if its gang cannot start."):
                found.groups[GroupName(system, one["metadata"]["namespace"], one["metadata"]["name"])] = one
            if system == _VOLCANO:
                queues = found._listed(api, system, "queues", "A pod counts even if its queue is full.")
                found.queues = {one["metadata"]["name"]: one for one in queues}
        return found

    def eligibility(
        self, pods: Sequence[Pod], ready: Mapping[GroupName | None, int]
    ) -> Iterator[tuple[Pod, Eligibility]]:
        """For the pods that wait only for slices. `ready` counts each group's members that run, or need none."""
        members: dict[object, list[Pod]] = defaultdict(list)
        for pod in sorted(pods, key=lambda pod: pod.created):
            members[group_of(pod) if group_of(pod) in self.groups else str(pod)].append(pod)
        promised: dict[str, Counter[str]] = defaultdict(Counter)
        for name, waiting in members.items():
            if isinstance(name, GroupName):
                yield from self._of_group(name, waiting, ready.get(name, 0), promised)
            else:
                yield waiting[0], Eligibility(waiting[0].created)

    def _of_group(
        self, name: GroupName, pods: Sequence[Pod], ready: int, promised: dict[str, Counter[str]]
    ) -> Iterator[tuple[Pod, Eligibility]]:
        spec, status = self.groups[name].get("spec", {}), self.groups[name].get("status", {})
        least = max(spec.get("minMember", 1) - ready - status.get("succeeded", 0), 1)
        queues = self._with_parents(spec.get("queue", "default")) if name.system == _VOLCANO else []
        if len(pods) < least:
            refusal: str | None = f"its gang needs {least} more pods, and only {len(pods)} wait for nothing but slices"
        else:
            refusal = self._admit(pods[:least], queues, promised)
        gang = (f"{name.namespace}/{name.name}", least) if least > 1 else None
        for position, pod in enumerate(pods):
            own = refusal or (self._admit([pod], queues, promised) if position >= least else None)
            yield pod, Eligibility(pods[0].created if gang else pod.created, gang, own)

    def _admit(self, pods: Sequence[Pod], queues: Sequence[str], promised: dict[str, Counter[str]]) -> str | None:
        """Count the pods against their queues, or say why Volcano holds them back. Its own message does not tell."""
        wanted: Counter[str] = sum(map(requests, pods), Counter()) if queues else Counter()
        for name in queues:
            status = self.queues[name].get("status", {})
            if status.get("state", "Open") != "Open":
                return f"its queue {name} is {status['state']}"
            used = amounts(status.get("allocated") or {}) + promised[name] + wanted
            for resource, most in amounts(self.queues[name].get("spec", {}).get("capability") or {}).items():
                if wanted[resource] and used[resource] > most:
                    return f"its queue {name} has no {resource} left in its capability"
        for name in queues:
            promised[name] += wanted
        return None

    def _with_parents(self, name: str) -> list[str]:
        names: list[str] = []
        while name in self.queues and name not in names:
            names.append(name)
            name = self.queues[name].get("spec", {}).get("parent", "")
        # The root stands for the whole cluster, whose devices a pass changes.
        return [one for one in names if one != "root"]

    def _listed(self, api: Api, system: tuple[str, str], plural: str, without: str) -> list[Mapping[str, Any]]:
        try:
            return api.custom_objects(*system, plural)
        except ApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
        self.notes.append(f"May not list {plural}.{system[0]}: apply extensions/kubernetes/rbac.yml again. {without}")
        return []
