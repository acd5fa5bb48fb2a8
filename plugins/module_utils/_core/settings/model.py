"""A GPU's settings as the driver has them, and one write to them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Dict

from ..nvidia.model import Gpu

PERSISTENCE, POWER_LIMIT, COMPUTE_MODE, ECC = KEYS = ("persistence", "power_limit_w", "compute_mode", "ecc")
DEFAULT = "default"
COMPUTE_MODES = {DEFAULT: 0, "prohibited": 2, "exclusive_process": 3}  # With NVML's numbers.

Values = Dict[str, Any]  # By key.


@dataclass(frozen=True)
class Settings:
    """One GPU's settings. None is one that the card lacks, as the compute mode under MIG."""

    gpu: Gpu
    persistence: bool | None = None
    power_limit_w: float | None = None
    default_power_w: float | None = None
    power_range_w: tuple[float, float] | None = None
    compute_mode: str | None = None
    ecc: bool | None = None
    ecc_pending: bool | None = None

    def requested(self, key: str) -> Any:
        """The value that was last written. ECC takes it on at the next reset."""
        return self.ecc_pending if key == ECC else getattr(self, key)

    def spelled(self, key: str) -> Any:
        """The value in force, as an operator would write it."""
        is_default = (
            key == POWER_LIMIT and self.power_limit_w is not None and self.power_limit_w == self.default_power_w
        )
        return DEFAULT if is_default else getattr(self, key)

    def as_parts(self) -> dict[str, Any]:
        """The settings as the history holds them. ECC counts from its request on."""
        values = {key: self.ecc_pending if key == ECC else self.spelled(key) for key in KEYS}
        return {key: value for key, value in values.items() if value is not None}

    def as_facts(self) -> dict[str, Any]:
        return {
            **{key: getattr(self, key) for key in KEYS},
            "ecc_pending": self.ecc_pending,
            "default_power_limit_w": self.default_power_w,
            "power_limit_range_w": self.power_range_w and list(self.power_range_w),
        }


@dataclass(frozen=True)
class Write:
    gpu: Gpu
    key: str
    before: Any
    after: Any

    def as_dict(self) -> dict[str, Any]:
        return {"gpu": self.gpu.index, "setting": self.key, "before": self.before, "after": self.after}

    def __str__(self) -> str:
        return f"set {self.key} to {in_words(self.after)} on {self.gpu.label}"


def in_words(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


def watts(milliwatts: int) -> float:
    """A whole number where it is one, since it is shown and stored."""
    return milliwatts / 1000 if milliwatts % 1000 else milliwatts // 1000
