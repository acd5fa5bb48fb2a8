"""The devices that the operator has named in `protect`."""

from __future__ import annotations

from typing import Any

from ..errors import Invalid
from ..values import name_list, shown
from .claim import Claim, Uuid
from .holder import Holder, Kind


def protections(protect: Any) -> list[Claim]:
    """Whatever is not a UUID is refused, since it would protect nothing."""
    claims = []
    for text in name_list(protect):
        uuid = Uuid.parse(text)
        if uuid is None:
            raise Invalid(
                f"`protect` holds {shown(text)}. Give UUIDs as gpu_facts or `nvidia-smi -L` shows them: MIG- or GPU-, "
                "then all the digits or the first ones. An index would name another device after a change."
            )
        claims.append(Claim(Holder(Kind.PROTECT, text), uuids=(uuid,)))
    return claims
