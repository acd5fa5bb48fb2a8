"""The devices that the operator has named in `protect`."""

from __future__ import annotations

import re
from typing import Any, Sequence

from ..base.errors import Invalid
from ..base.holder import Holder, Kind
from ..base.values import name_list, nearly, shown
from ..nvidia.slice_names import is_slice_name
from .claim import Claim, Device, Uuid

# Two letters swapped in a name of four.
_LIKENESS = 0.75
_TELLING_DIGITS = 8
_PCI_ADDRESS = r"([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"


def protections(protect: Any) -> list[Claim]:
    """Whatever is neither a UUID nor a slice's name is refused, since it would protect nothing."""
    claims = []
    for text in name_list(protect):
        uuid = Uuid.parse(text)
        if uuid is None and (not is_slice_name(text) or re.fullmatch(_PCI_ADDRESS, text.lower())):
            raise Invalid(
                f"`protect` holds {shown(text)}. Give the names of slices, or UUIDs as gpu_facts or `nvidia-smi -L` "
                "shows them: MIG- or GPU-, then all the digits or the first ones. An index would name another device "
                "after a change."
            )
        holder = Holder(Kind.PROTECT, text)
        claims.append(Claim(holder, uuids=(uuid,)) if uuid else Claim(holder, name=text.lower()))
    return claims


def refuse_mistyped(claims: Sequence[Claim], everywhere: Sequence[Device], removed: Sequence[Device]) -> None:
    """An entry that matches nothing may be for another host, unless it all but names a device that is about to go."""
    unmatched = (claim for claim in claims if not any(claim.covers(device, everywhere) for device in everywhere))
    meant = {str(claim.holder.id): other for claim in unmatched if (other := _meant(claim, removed))}
    if meant:
        problems = (
            f"{entry} matches nothing here, and this change takes away {other}" for entry, other in meant.items()
        )
        raise Invalid(
            f"The protected {'; '.join(problems)}. Correct the entry, or give it only to the hosts that it is for.",
            mistyped=list(meant),
        )


def _meant(claim: Claim, removed: Sequence[Device]) -> str | None:
    if claim.name:
        names = {device.name.lower(): device.name for device in removed if device.name}
        return names.get(nearly(claim.name, names, _LIKENESS) or "")
    from difflib import SequenceMatcher  # Not for a converged host.

    digits = claim.uuids[0].digits
    for uuid in (uuid for device in removed for uuid in device.uuids if uuid and len(digits) >= _TELLING_DIGITS):
        own = uuid.lower().partition("-")[2].replace("-", "")
        # One digit wrong, left out or doubled, or two swapped.
        if SequenceMatcher(None, digits, own[: len(digits)]).ratio() >= 1 - 1 / _TELLING_DIGITS:
            return uuid
    return None
