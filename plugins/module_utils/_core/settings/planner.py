"""Check the wanted settings against each card's own limits, and find the writes. Nothing here touches a host."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Iterator, Mapping, Sequence

from ..base.errors import refuse
from .model import COMPUTE_MODE, DEFAULT, ECC, KEYS, PERSISTENCE, POWER_LIMIT, Settings, Values, Write, in_words

# The driver forgets these at a reboot, and may at a reset.
VOLATILE = (POWER_LIMIT, COMPUTE_MODE)
# A GPU that leaves MIG has the compute mode from before, which cannot be read until then.
_UNKNOWN = "unknown"


@dataclass(frozen=True)
class SettingsPlan:
    found: Sequence[Settings]  # Of the GPUs that have wanted values.
    wanted: Mapping[int, Values]

    def values(self) -> Iterator[tuple[Settings, str, Any]]:
        for now in self.found:
            yield from ((now, key, value) for key, value in self.wanted[now.gpu.index].items())

    @property
    def writes(self) -> list[Write]:
        """Persistence comes on first and goes off last, since the power limit needs it."""
        writes = [
            Write(now.gpu, key, before, after)
            for now, key, value in self.values()
            if (before := _requested(now, key)) != (after := _resolved(now, key, value))
        ]
        return sorted(writes, key=lambda write: (write.key == PERSISTENCE and not write.after, KEYS.index(write.key)))

    @property
    def awaiting_reset(self) -> list[Settings]:
        return [now for now, key, value in self.values() if key == ECC and now.ecc != value]

    @property
    def harmful(self) -> list[Write]:
        """These would keep a job from opening its GPU again."""
        return [write for write in self.writes if write.key == COMPUTE_MODE and write.after != DEFAULT]

    def previous(self) -> list[dict[str, Any]]:
        """The entries that bring back what is in force now."""
        entries = (
            {"gpus": [now.gpu.pci_address], **{key: _spelled(now, key) for key in self.wanted[now.gpu.index]}}
            for now in self.found
        )
        return list(entries)

    def diff(self) -> dict[str, str]:
        """ECC is shown as it is in force, so that a pending change still shows."""
        changes = {(write.gpu.index, write.key) for write in self.writes}
        changes.update((now.gpu.index, ECC) for now in self.awaiting_reset)
        sides = {"before": "", "after": ""}
        for now, key, value in self.values():
            if (now.gpu.index, key) in changes:
                before = now.ecc if key == ECC else _requested(now, key)
                cancelled = f" ({in_words(not value)} after a reboot)" if key == ECC and before == value else ""
                later = " (after a reboot)" if key == ECC and before != value else ""
                sides["before"] += f"{now.gpu.label}: {key} {in_words(before)}{cancelled}\n"
                sides["after"] += f"{now.gpu.label}: {key} {in_words(_resolved(now, key, value))}{later}\n"
        return sides


def make_plan(
    found: Sequence[Settings], wanted: Mapping[int, Values], has_mig: Mapping[int, bool], must_last: bool = True
) -> SettingsPlan:
    """`has_mig` gives the modes that a layout is about to change. Without `must_last`, persistence is not required."""
    leaving = {now.gpu.index for now in found if now.gpu.enabled and not has_mig.get(now.gpu.index, True)}
    found = [replace(now, compute_mode=_UNKNOWN) if now.gpu.index in leaving else now for now in found]
    plan = SettingsPlan([now for now in found if now.gpu.index in wanted], wanted)
    refuse(
        f"{now.gpu.label} {problem}."
        for now, key, value in plan.values()
        if (problem := _problem(now, key, value, has_mig.get(now.gpu.index, now.gpu.enabled)))
    )
    refuse(_lost_without_persistence(plan) if must_last else ())
    return plan


def _problem(now: Settings, key: str, value: Any, has_mig: bool) -> str | None:
    if key == COMPUTE_MODE and (has_mig or now.gpu.enabled):
        remedy = "Leave that GPU out of the entry, or turn MIG off"
        return f"has no compute_mode {value} while MIG is on. {remedy}" if has_mig and value != DEFAULT else None
    if now.requested(key) is None or (key == POWER_LIMIT and not (now.power_range_w and now.default_power_w)):
        return f"has no setting {key}. Leave that GPU out of the entry"
    lowest, highest = now.power_range_w or (0, 0)
    if key == POWER_LIMIT and value != DEFAULT and not lowest <= value <= highest:
        return f"takes a {key} from {lowest:g} to {highest:g}, not {value:g}"
    return None


def _lost_without_persistence(plan: SettingsPlan) -> Iterator[str]:
    """Name the values, whoever set them, that would not last without persistence. A compute mode does."""
    written = {(write.gpu.index, write.key) for write in plan.writes}
    key = POWER_LIMIT
    for now in plan.found:
        index, wanted = now.gpu.index, plan.wanted[now.gpu.index]
        is_news = not written.isdisjoint({(index, key), (index, PERSISTENCE)})
        value = wanted.get(key, _spelled(now, key) or DEFAULT)
        if is_news and wanted.get(PERSISTENCE, now.persistence) is False and is_off_default(now, key, value):
            yield (
                f"{now.gpu.label} would lose its {key} as soon as it is idle, since persistence is off. "
                f"Add `persistence: true`, or `{key}: default`."
            )


def is_off_default(now: Settings, key: str, value: Any) -> bool:
    """Whether a reboot would lose the value."""
    return key in VOLATILE and _resolved(now, key, value) != _resolved(now, key, DEFAULT)


def _resolved(now: Settings, key: str, value: Any) -> Any:
    return now.default_power_w if (key, value) == (POWER_LIMIT, DEFAULT) else value


def _requested(now: Settings, key: str) -> Any:
    """The value as last requested. Under MIG, every device has the default compute mode."""
    return (now.compute_mode or DEFAULT) if key == COMPUTE_MODE and now.gpu.enabled else now.requested(key)


def _spelled(now: Settings, key: str) -> Any:
    return DEFAULT if key == COMPUTE_MODE and now.gpu.enabled else now.spelled(key)
