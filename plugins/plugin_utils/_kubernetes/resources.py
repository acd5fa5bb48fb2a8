"""The names under which NVIDIA's device plugin offers devices."""

from __future__ import annotations

import re
from typing import Mapping, TypeVar

from .pod import NVIDIA

_Value = TypeVar("_Value")

WHOLE = f"{NVIDIA}gpu"
SHARED = ".shared"  # The end of a time-sliced resource's name, if the site has it renamed.
_SLICE = re.compile(r"nvidia\.com/mig-(\dg\.\d+gb(?:-\w+)?)(?:\.(.+))?")
_MEMORY = re.compile(r"\.\d+gb")


def profile_of(resource: str) -> str | None:
    """The plugin writes the + of a profile as a dot."""
    match = _SLICE.fullmatch(resource)
    return "+".join(filter(None, match.groups())) if match else None


def of_gpus(resources: Mapping[str, _Value]) -> dict[str, _Value]:
    """NVIDIA's network cards have resources under its name too."""
    return {name: value for name, value in resources.items() if unshared(name) == WHOLE or profile_of(name)}


def unshared(resource: str) -> str:
    return resource[: -len(SHARED)] if resource.endswith(SHARED) else resource


def is_named_after(resource: str, profile: str | None) -> bool:
    """The memory is left out, since the plugin rounds it otherwise than some drivers."""
    named = profile_of(unshared(resource))
    return _MEMORY.sub("", named or "") == _MEMORY.sub("", profile or "")
