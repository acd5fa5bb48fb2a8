"""The GPUs of every vendor."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

from .amd.inventory import amd_facts
from .errors import Busy, DriverError
from .holders.holder import described
from .holders.rule import BusyRule
from .mig.inventory import nvidia_facts


def gather(rule: BusyRule | None = None) -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
    """Return the entries of `ansible_facts.gpus` and of `gpu_errors`. One vendor's fault hides no other GPU."""
    rule = rule or BusyRule()
    readers: dict[str, Callable[[], list[dict[str, Any]]]] = {
        "nvidia": partial(nvidia_facts, rule),
        "amd": partial(amd_facts, rule),
    }
    gpus, errors = [], []
    for vendor, read in readers.items():
        try:
            gpus += read()
        except DriverError as error:
            gpus += error.details.get("gpus", [])
            errors.append({"vendor": vendor, "message": str(error)})
    return gpus, errors


def facts_result(rule: BusyRule) -> dict[str, Any]:
    gpus, errors = gather(rule)
    messages = [error["message"] for error in errors]
    if errors and not gpus:
        raise DriverError(" ".join(messages))
    return {"ansible_facts": {"gpus": gpus, "gpu_errors": errors}, "warnings": messages}


def require_idle(rule: BusyRule) -> dict[str, Any]:
    """Raise unless every device on the host is known to be idle."""
    gpus, errors = gather(rule)
    if errors:
        raise DriverError(f"Cannot tell whether the GPUs are idle. {' '.join(error['message'] for error in errors)}")
    findings = []
    for gpu in gpus:
        if any(part["busy"] is not False for part in (*(gpu["devices"] or ()), *(gpu["mig"]["instances"] or ()))):
            holders = described(holder for device in gpu["devices"] or () for holder in device["holders"])
            findings.append(f"GPU {gpu['index']} ({gpu['name']}) is held by {holders or 'a process'}")
    if findings:
        raise Busy(f"The host is not idle: {'; '.join(findings)}. Run again once that has ended.")
    return {"changed": False}
