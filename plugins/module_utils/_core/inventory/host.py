"""The GPUs of every vendor."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Callable, Mapping

from ..amd.inventory import amd_listing
from ..base.errors import Busy, DriverError
from ..base.holder import Holder, Kind, described, is_waitable
from ..gpus.exclusion import Exclusion
from ..gpus.listing import Listing
from ..holders.pods import only_pods
from ..holders.rule import BusyRule
from ..run import history
from .nvidia import nvidia_listing


def facts_result(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `gpu_facts`. One vendor's fault hides no other GPU."""
    excluded, rule = Exclusion.of(options), BusyRule(options["protect"], options["services"])
    listings = {"nvidia": _listed(nvidia_listing, excluded, rule), "amd": _listed(amd_listing, excluded, rule)}
    gpus = [gpu for listing in listings.values() for gpu in listing.gpus]
    errors = [{"vendor": vendor, "message": listing.error} for vendor, listing in listings.items() if listing.error]
    messages = [error["message"] for error in errors]
    also: dict[str, Any] = {"dead_gpus": [asdict(gpu) for listing in listings.values() for gpu in listing.dead]}
    also["last_change"], unread = _last_change()
    if errors and not gpus:
        raise DriverError(" ".join(messages), **also)
    return {"ansible_facts": {"gpus": gpus, "gpu_errors": errors}, "warnings": messages + unread, **also}


def _last_change() -> tuple[history.Change | None, list[str]]:
    """A history that cannot be read gives a warning, and hides no GPU."""
    try:
        return history.last_change(), []
    except (DriverError, OSError) as error:
        return None, [f"The host's last change is not known: {error}"]


def _listed(read: Callable[[Exclusion, BusyRule], Listing], excluded: Exclusion, rule: BusyRule) -> Listing:
    try:
        return read(excluded, rule)
    except DriverError as error:
        return Listing([], error=str(error))


def require_idle(options: Mapping[str, Any]) -> dict[str, Any]:
    """Raise unless every device on the host is known to be idle."""
    excluded, rule = Exclusion.of(options), BusyRule(options["protect"], options["services"])
    try:
        gpus = [*nvidia_listing(excluded, rule).complete(), *amd_listing(excluded, rule).complete()]
    except DriverError as error:
        raise DriverError(f"Cannot tell whether the GPUs are idle. {error}") from None
    busy, holders = [], []
    for gpu in gpus:
        if any(part["busy"] is not False for part in (*(gpu["devices"] or ()), *(gpu["mig"]["instances"] or ()))):
            own = [holder for device in gpu["devices"] or () for holder in device["holders"]]
            holders += [Holder(Kind(holder["kind"]), holder["id"]) for holder in own]
            busy.append(f"GPU {gpu['index']} ({gpu['name']}) is held by {described(own) or 'a process'}")
    if busy:
        raise Busy(
            f"The host is not idle: {'; '.join(busy)}. Run again once that has ended.",
            waitable=is_waitable(holders),
            in_the_way=[pod.as_dict() for pod in only_pods(holders)],
        )
    return {"changed": False}
