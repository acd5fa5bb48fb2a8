"""What mirrors a host's devices, kept right around every write to them: CDI specs, and DCGM's groups and exporter.

A host compiles what it imports on every run, so each follower's code is imported only when it has work.
"""

from __future__ import annotations

from contextlib import contextmanager
from typing import TYPE_CHECKING, Callable, ContextManager, Iterator, Sequence

from ..base.errors import GpuError, host_fault
from ..run import lagging, runs
from ..run.plans import boot_records

if TYPE_CHECKING:
    from ..amd.model import Card
    from ..nvidia.model import Gpu

_IN_WORDS = {
    lagging.NVIDIA_CDI: "CDI specs",
    lagging.AMD_CDI: "AMD's CDI spec",
    lagging.DCGM: "DCGM's groups and exporter",
}


def following(gpus: Sequence[Gpu]) -> ContextManager[list[str]]:
    """Enter under the host's lock, before these GPUs or the names of their slices change. The list gets warnings.

    They include a GPU that only loses a name to another.
    """

    def prepare() -> None:
        from ..containers.nvidia_specs import withdraw

        if gpus:
            withdraw(gpus)
            if "dcgm" in boot_records():
                lagging.add(lagging.DCGM)

    # A roll-out syncs DCGM once, after all of its changes.
    return _around(prepare, [lagging.NVIDIA_CDI, *([] if runs.is_in_rollout() else [lagging.DCGM])] if gpus else [])


def following_amd(cards: Sequence[Card]) -> ContextManager[list[str]]:
    from ..amd.cdi import withdraw

    return _around(lambda: withdraw(cards), [lagging.AMD_CDI])


def behind() -> list[str]:
    """What a killed run has left for `catch_up`, in words. Within a roll-out, that is its own last step."""
    names = [] if runs.is_in_rollout() else lagging.followers()
    return [f"{_IN_WORDS[name]} behind the devices" for name in names]


def catch_up(followers: Sequence[str] = tuple(_IN_WORDS)) -> list[str]:
    """Call under the host's lock. Returns warnings. A follower that fails stays owed, and holds up no other."""
    warnings = []
    for name in followers:
        try:
            warnings += _bring_in_line(name)
        except (GpuError, OSError) as error:
            warnings.append(f"{_IN_WORDS[name]} did not follow the devices: {host_fault(error)} The next run retries.")
    return warnings


@contextmanager
def _around(prepare: Callable[[], None], followers: Sequence[str]) -> Iterator[list[str]]:
    warnings: list[str] = []
    try:
        prepare()
        yield warnings
    except GpuError as error:
        error.details["warnings"] = warnings
        raise
    finally:
        warnings += catch_up(followers)


def _bring_in_line(follower: str) -> list[str]:
    # A spec that is on record is checked even if nothing is owed, since a reboot may have switched a mode.
    if follower not in lagging.followers() and not lagging.specs_record(follower).path.exists():
        return []
    if follower == lagging.NVIDIA_CDI:
        from ..containers.nvidia_specs import renew
    elif follower == lagging.AMD_CDI:
        from ..amd.cdi import renew
    else:
        from ..dcgm.upkeep import renew
    return renew()
