"""The devices that the operator has named in `protect`."""

from __future__ import annotations

from typing import Any

from ..errors import Invalid
from ..mig.slice_names import is_slice_name
from ..values import name_list, shown
from .claim import Claim, Uuid
from .holder import Holder, Kind


def protections(protect: Any) -> list[Claim]:
    """Whatever is neither a UUID nor a slice's name is refused, since it would protect nothing."""
    claims = []
    for text in name_list(protect):
        uuid = Uuid.parse(text)
        if uuid is None and not is_slice_name(text):
            raise Invalid(
                f"`protect` holds {shown(text)}. Give the names of slices, or UUIDs as gpu_facts or `nvidia-smi -L` "
                "shows them: MIG- or GPU-, then all the digits or the first ones. An index would name another device "
                "after a change."
            )
        holder = Holder(Kind.PROTECT, text)
        claims.append(Claim(holder, uuids=(uuid,)) if uuid else Claim(holder, name=text.lower()))
    return claims
