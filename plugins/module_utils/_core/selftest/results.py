"""The result of a selftest. It is made to be shared, so no text of the host's own gets into it."""

from __future__ import annotations

import re
from enum import Enum
from statistics import median
from typing import Any, Mapping, Sequence

from ..base.errors import Busy
from ..nvidia.model import Gpu

VERSION = 1

ASSUMPTIONS = {
    "mode_changes": "MIG can be turned on and off without a reboot, unless the GPU needs a reset and cannot get one.",
    "profiles_while_off": "While MIG is off, the list of profiles is complete, without names, empty or plainly wrong.",
    "reset_for_mode": "Ampere resets for a MIG mode, which returns the power limit to its default. Later cards do not.",
    "reset_and_ecc": "A reset for the MIG mode keeps the compute mode, and applies pending ECC.",
    "open_gpu": "A process that only has the GPU open blocks a mode change on Ampere, and not on later cards.",
    "disable_over_instances": "Disabling MIG over instances is refused as in use, and may leave the mode pending.",
    "cancel_pending_mode": "Requesting the current mode cancels a pending one.",
    "profiles": "Every profile that the driver lists can be made and destroyed.",
    "compute_positions": (
        "A compute instance takes a position for each slice, by default the lowest free. "
        "On a card with the wide 1c it takes a power of two, by default where it leaves the most room."
    ),
    "media_profiles": "Two +me profiles that need the same engine exclude each other.",
    "mig_uuids": "A slice that is made again in the same place has the same UUID, or always a new one.",
    "compute_mode_under_mig": "Under MIG the compute mode cannot be changed.",
    "power_limit_under_mig": "The power limit can be set under MIG.",
    "persistence_under_mig": "Persistence can be set under MIG.",
    "layout_changes": "The driver takes the planner's layouts, and the slices that stay keep their identity.",
    "lost_gpu": "/proc/driver/nvidia/gpus still has the address and UUID of a GPU that has fallen off the bus.",
    "old_drivers": "R470 lacks named profiles, placed compute instances and the newest process lists.",
}


class Outcome(str, Enum):
    AS_SIMULATED = "as_simulated"
    DIFFERS = "differs"  # And the collection copes.
    FAILED = "failed"  # The collection would go wrong on it.
    NOT_TRIED = "not_tried"


class Results:
    def __init__(self) -> None:
        self._found: dict[str, tuple[Outcome, str]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._found

    def note(self, name: str, observed: str, as_simulated: bool = True, is_harmful: bool = False) -> None:
        """A later trial cannot take back what an earlier one found to differ."""
        outcome = Outcome.AS_SIMULATED if as_simulated else Outcome.FAILED if is_harmful else Outcome.DIFFERS
        if not as_simulated or self._found.get(name, (None,))[0] not in (Outcome.DIFFERS, Outcome.FAILED):
            self._found[name] = outcome, observed

    def skip(self, name: str, reason: str) -> None:
        self._found.setdefault(name, (Outcome.NOT_TRIED, reason))

    def skip_rest(self, reason: str) -> None:
        for name in ASSUMPTIONS:
            self.skip(name, reason)

    @property
    def failures(self) -> list[str]:
        return [f"{name}: {text}" for name, (outcome, text) in self._found.items() if outcome is Outcome.FAILED]

    def as_list(self) -> list[dict[str, str]]:
        return [
            {"name": name, "assumed": assumed, "outcome": self._found[name][0].value, "observed": self._found[name][1]}
            for name, assumed in ASSUMPTIONS.items()
        ]


def shareable(message: str, reason: str | None = None) -> str:
    """The write and NVML's answer from an error. The rest may name the host, its devices or users."""
    if reason == Busy.reason:
        return "The GPU was in use."
    call = re.search(r"\bnvml\w+ failed: [A-Za-z ]+(?=[.'])", message)
    step = re.search(
        r"\b(?:Could not|it remains to) ((?:create|destroy|enable|disable|cancel|set) [\w.+ -]+?) on GPU", message
    )
    parts = [*([f"Could not {step[1]}."] if step else []), *([f"{call[0]}."] if call else [])]
    return " ".join(parts) or "A step did not end as planned. The run's own output has the message."


def report(gpu: Gpu, driver: str, results: Results, seconds: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    return {
        "version": VERSION,
        "model": gpu.name,
        "memory_mib": gpu.memory_mib,
        "driver": driver,
        "mig_was_enabled": gpu.enabled,
        "profiles": [
            {"name": one.name, "id": one.id, "count": one.total, "size": one.size, "starts": list(one.starts)}
            for one in gpu.profiles
        ],
        "findings": results.as_list(),
        "write_seconds": {kind: _spread(times) for kind, times in sorted(seconds.items())},
    }


def _spread(times: Sequence[float]) -> dict[str, float]:
    return {
        "count": len(times),
        "min": round(min(times), 6),
        "median": round(median(times), 6),
        "max": round(max(times), 6),
    }
