"""A fleet's `protect` list, applied to GPUs that were read from facts. A named slice is protected anyway."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from ...module_utils._core.base.holder import Holder, Kind
from ...module_utils._core.holders.claim import Claim, Device
from ...module_utils._core.holders.nvidia import devices_of
from ...module_utils._core.holders.rule import holders_of
from ...module_utils._core.nvidia.model import Gpu

_KEY_DIGITS = 4


class Protection:
    """The `protect` entries, indexed by their first digits, since a fleet may have thousands."""

    def __init__(self, claims: Sequence[Claim]) -> None:
        self._by_start: dict[str, list[Claim]] = {}
        for claim in dict.fromkeys(claim for claim in claims if claim.uuids):
            self._by_start.setdefault(claim.uuids[0].digits[:_KEY_DIGITS], []).append(claim)

    def applied(self, gpu: Gpu) -> Gpu:
        whole, *slices = devices_of([gpu])
        held = {device.place[1]: holders for device in slices if device.place and (holders := self._holders(device))}
        instances = tuple(replace(one, holders=held[one.id]) if one.id in held else one for one in gpu.instances)
        return replace(gpu, instances=instances, holders=self._holders(whole) or gpu.holders)

    def _holders(self, device: Device) -> tuple[Holder, ...]:
        if device.name:
            return (Holder(Kind.PROTECT, device.name),)  # A service asks for it, whether or not that runs now.
        digits = [uuid.lower().partition("-")[2] for uuid in (*device.uuids, device.place and device.place[0]) if uuid]
        starts = {one[:length] for one in digits for length in range(1, _KEY_DIGITS + 1)}
        return holders_of(device, (), [claim for start in starts for claim in self._by_start.get(start, ())])
