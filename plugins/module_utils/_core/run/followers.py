"""The followers of a host's devices: CDI specs, and DCGM's groups and exporter. They are renewed around every write.

One that has not yet followed a change is on record as lagging, so that a kill loses nothing.
"""

from __future__ import annotations

from contextlib import contextmanager
from typing import Callable, Iterator, List, Mapping

from ..base.errors import GpuError, host_fault
from ..base.records import Record

RECORD = Record("followers", version=1)

NVIDIA_CDI, AMD_CDI, DCGM = "nvidia_cdi", "amd_cdi", "dcgm"
_IN_WORDS = {NVIDIA_CDI: "CDI specs", AMD_CDI: "AMD's CDI spec", DCGM: "DCGM's groups and exporter"}

# By follower, what brings it in line with the devices and returns warnings.
Renewals = Mapping[str, Callable[[], List[str]]]


def specs_record(follower: str) -> Record:
    """The CDI specs that are kept for one vendor."""
    return Record(follower, version=1)


def lagging() -> list[str]:
    return (RECORD.read() or {}).get("lagging", [])


def lagging_in_words() -> list[str]:
    return [f"{_IN_WORDS[name]} behind the devices" for name in lagging()]


def mark_lagging(follower: str) -> None:
    if follower not in (found := lagging()):
        RECORD.write({"lagging": [*found, follower]})


def mark_current(follower: str) -> None:
    if (found := lagging()) == [follower]:
        RECORD.remove()
    elif follower in found:
        RECORD.write({"lagging": [other for other in found if other != follower]})


def catch_up(renewals: Renewals) -> list[str]:
    """Call under the host's lock. Returns warnings. A follower that fails stays lagging, and holds up no other."""
    warnings = []
    for name, renew in renewals.items():
        try:
            # A spec on record is checked even if it does not lag, since a reboot may have switched a mode.
            if name in lagging() or specs_record(name).path.exists():
                warnings += renew()
        except (GpuError, OSError) as error:
            warnings.append(f"{_IN_WORDS[name]} did not follow the devices: {host_fault(error)} The next run retries.")
    return warnings


@contextmanager
def around_write(prepare: Callable[[], None], renewals: Renewals) -> Iterator[list[str]]:
    """Enter under the host's lock. The list gets warnings."""
    warnings: list[str] = []
    try:
        prepare()
        yield warnings
    except GpuError as error:
        error.details["warnings"] = warnings
        raise
    finally:
        warnings += catch_up(renewals)
