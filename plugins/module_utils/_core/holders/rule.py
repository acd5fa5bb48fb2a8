"""The one definition of "busy", for every vendor."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Collection, Iterable, Mapping, Sequence

from ..base.holder import Holder, process_holder, unique
from ..base.processes import process_unit
from ..base.units import unit_names
from ..run.runs import Run
from .claim import Claim, Device
from .protection import protections


class BusyRule:
    """A device is busy while it has a holder. Monitors, and the services that the caller stops, hold nothing."""

    def __init__(
        self, protect: Any = None, services: Any = None, earlier: Collection[str] = (), is_reverting: bool = False
    ) -> None:
        """`earlier` is what `known` was before the change that is being reverted."""
        self._earlier = earlier
        self.known: list[str] | None = None  # Who had a claim at the first look.
        self.units = unit_names(services)
        # What a name protected before a change is still in its place. What the change itself has named must go.
        self.protections = [claim for claim in protections(protect) if not (claim.name and is_reverting)]
        self._container_names: dict[str, tuple[str, str]] = {}

    @classmethod
    def of(cls, options: Mapping[str, Any], run: Run, earlier: Collection[str] = ()) -> BusyRule:
        return cls(options["protect"], options["services"], earlier, run.is_reverting)

    def claims(self) -> list[Claim]:
        """Read afresh what was given to whom. The driver tells only of processes."""
        from .workloads import given_devices  # A host compiles what it imports, and a converged one reads none.

        claims = [*given_devices(self.units, self._container_names), *self.protections]
        if self.known is None:
            self.known = [claim.holder.key for claim in claims if claim.holder.id]
        # However wide a claim is, it cannot mean a device that was made after it.
        return [
            replace(one, all_of=frozenset(), positions=()) if one.holder.key in self._earlier else one for one in claims
        ]

    def processes(self, pids: Iterable[int]) -> list[Holder]:
        return [process_holder(pid) for pid in pids if process_unit(pid) not in self.units]

    def matches(self, devices: Sequence[Device], variable: str) -> dict[str, bool]:
        """Say of each entry of `protect` whether it names one of the devices, as a plan's `selectors` do."""
        return {
            f"`{variable}` entry {claim.holder.id}": any(claim.covers(device, devices) for device in devices)
            for claim in self.protections
        }


def schedulers_if(is_disruptive: Any) -> list[str]:
    """The schedulers that hand out the host's GPUs. Only a disruptive plan looks for them."""
    if not is_disruptive:
        return []
    from .schedulers import schedulers

    return schedulers()


def holders_of(device: Device, everywhere: Sequence[Device], claims: Sequence[Claim]) -> tuple[Holder, ...]:
    return unique(claim.holder for claim in claims if claim.covers(device, everywhere))
