"""Hours and idle devices from the result of `prometheus_use_info`."""

from __future__ import annotations

from collections import Counter
from operator import itemgetter
from typing import Any, Collection, Iterator, Mapping, Sequence

from .kinds import kind_of
from .site_hosts import SiteHost
from .usage import DAY, WHOLE, Idle, Use

Device = Mapping[str, Any]

_GROUP = itemgetter("host", "gpu_vendor", "gpu", "profile")


class DeviceHistory:
    """What Prometheus knows of these hosts' devices."""

    def __init__(self, result: Mapping[str, Any], hosts: Sequence[SiteHost]) -> None:
        self.since, self.until = result["since"], result["until"]
        self._hosts = {host.name: host for host in hosts}
        self._devices = [one for one in result["devices"] if one["host"] in self._hosts and one["minutes"]]
        self._siblings = Counter(map(_GROUP, self._devices))

    @property
    def hosts(self) -> set[str]:
        return {device["host"] for device in self._devices}

    def uses(self, hosts: Collection[str]) -> Iterator[Use]:
        for device in self._devices:
            if device["host"] in hosts:
                model, profile, share = self._kind(device)
                load = min(100 * device["busy_minutes"] / device["minutes"], 100)
                yield Use(model, profile, None, device["minutes"] / 60 * share, load)

    def idle(self) -> Iterator[Idle]:
        """Those that have been idle for a day, or for as long as they have been seen."""
        for device in self._devices:
            since = device["not_idle"] or self.since
            if device["is_idle"] and (since <= self.until - DAY or device["last_busy"] is None):
                model, profile, _share = self._kind(device)
                label = f"GPU {device['gpu']}" + (f" slice {device['slice']}" if device["slice"] else "")
                label += f" ({device['name']})" if device["name"] else ""
                yield Idle(model, profile, since, since != device["last_busy"], host=device["host"], device=label)

    def _kind(self, device: Device) -> tuple[str, str, float]:
        profile = "" if device["profile"] == WHOLE else device["profile"]
        gpus = [gpu for gpu in self._hosts[device["host"]].gpus if gpu["vendor"] == device["gpu_vendor"]]
        alike = [gpu for gpu in gpus if gpu["name"] == device["model"]] or gpus
        if not alike or device["gpu_vendor"] == "amd":
            # The mode may have changed since, so the partitions that were seen tell how many it has.
            return device["model"], profile, 1 / self._siblings[_GROUP(device)]
        kind = kind_of(max(alike, key=lambda gpu: bool(gpu["mig"]["profiles"])), profile)
        return device["model"] or kind.model, kind.profile, kind.share
