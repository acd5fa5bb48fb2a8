"""Profile names: how NVIDIA makes them, and how people write them."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from ..base.errors import Invalid
from ..base.values import clean, folded, shown
from .model import Compute, Gpu, Profile

# Both are keyed by NVML's profile enums, which are the same on every model.
_SUFFIXES = {
    **dict.fromkeys((7, 8), "+me"),
    **dict.fromkeys((10, 11, 12, 17), "+gfx"),
    **dict.fromkeys((13, 14), "-me"),
    **dict.fromkeys((15, 16), "+me.all"),
}
_COMPUTE_SLICES = {0: 1, 1: 2, 2: 3, 3: 4, 4: 7, 5: 8, 6: 6, 7: 1, 8: 7}

_NAME = re.compile(r"(?:([1-9])c\.)?([1-9])g(?:\.([0-9]{1,4})gb)?(?:([-+.])([a-z][a-z0-9.,]*))?")
_ID = re.compile(r"[0-9]{1,4}")


@dataclass(frozen=True)
class ProfileName:
    """A profile as written, to be resolved on each GPU."""

    text: str
    id: int | None = None
    compute_slices: int | None = None
    slices: int | None = None
    gigabytes: int | None = None
    suffix: str = ""

    def matches(self, profile: Profile) -> bool:
        if self.id is not None:
            return self.id == profile.id
        other = _NAME.fullmatch(profile.name.lower())
        return (
            other is not None
            and self.slices == profile.slices
            and self.gigabytes in (None, int(other[3] or 0))
            and self.suffix == (other[4] or "") + (other[5] or "")
        )

    def rests_on_guess(self, gpu: Gpu) -> bool:
        """Whether it is, or is close to, a name that we computed. Boards of one model differ by a few percent."""
        if self.gigabytes is None:
            return False
        slack = max(1, self.gigabytes // 25)
        nearby = [replace(self, gigabytes=self.gigabytes + step) for step in range(-slack, slack + 1)]
        return any(profile.is_guess and name.matches(profile) for profile in gpu.profiles for name in nearby)

    def resolve(self, gpu: Gpu) -> Profile:
        matching = [profile for profile in gpu.profiles if self.matches(profile)]
        if not matching:
            valid = ", ".join(f"{profile.name} (id {profile.id})" for profile in gpu.profiles)
            raise Invalid(f"{gpu.label} has no profile {self.text}. Use one of: {valid}.")
        return min(matching, key=lambda profile: profile.memory_mib)


def computed_name(kind: int, slices: int, memory_mib: int, total_mib: int) -> str:
    """Name a profile as NVIDIA does, for drivers that do not."""
    eighths = math.ceil(8 * memory_mib / total_mib)
    gigabytes = (eighths * math.ceil(total_mib / 1024) + 4) // 8  # Halves round up.
    return f"{slices}g.{gigabytes}gb{_SUFFIXES.get(kind, '')}"


def parse_profile(value: Any) -> ProfileName:
    word = _word(value)
    if _ID.fullmatch(word):
        return ProfileName(f"id {word}", id=int(word))
    match = _NAME.fullmatch(word)
    if match is None:
        raise Invalid(f"{shown(value)} is not a MIG profile. Write a name (3g.40gb), a size (3g) or an id (9).")
    compute, slices, gigabytes, sign, attributes = match.groups()
    return ProfileName(
        text=clean(value),
        compute_slices=int(compute) if compute else None,
        slices=int(slices),
        gigabytes=int(gigabytes) if gigabytes else None,
        # mig-parted's labels spell the plus sign as a dot.
        suffix=sign.replace(".", "+") + attributes if sign else "",
    )


def parse_instance_profile(value: Any) -> ProfileName:
    """Read a name that must be a GPU instance's."""
    name = parse_profile(value)
    if name.compute_slices not in (None, name.slices):
        raise Invalid(f"{name.text} names a compute instance. Give its GPU instance's profile, without the prefix.")
    return name


def parse_compute(value: Any) -> tuple[Compute, ProfileName | None]:
    """Read a compute profile (2c, 2c.4g.40gb, 4g.40gb or an id), and the GPU instance profile if it names one."""
    word = _word(value)
    if _ID.fullmatch(word) and int(word) in _COMPUTE_SLICES:
        return Compute(_COMPUTE_SLICES[int(word)], profile_id=int(word)), None
    if re.fullmatch(r"[1-9]c", word):
        return Compute(int(word[0])), None
    match = _NAME.fullmatch(word)
    if match is None:
        raise Invalid(f"{shown(value)} is not a compute profile. Write a size (2c), a name (2c.4g.40gb) or an id (1).")
    return Compute(int(match[1] or match[2])), parse_profile(value)


def _word(value: Any) -> str:
    return re.sub(r"^mig", "", "".join(folded(value).split()))
