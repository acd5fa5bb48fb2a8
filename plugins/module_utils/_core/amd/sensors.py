"""The readings of one GPU, under the keys and in the units of the facts."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ..gpus.listing import Links
from . import attributes
from .driver import VENDOR_ID

PCIE_GENERATIONS = {2.5: 1, 5.0: 2, 8.0: 3, 16.0: 4, 32.0: 5, 64.0: 6}
TEMPERATURE_SENSORS = ("edge", "junction")  # In order of preference. The MI300 has no edge sensor.


def is_asleep(directory: Path) -> bool:
    return attributes.text(directory / "power/runtime_status") in ("suspended", "suspending")


def readings(directory: Path) -> dict[str, Any]:
    if is_asleep(directory):
        # Reading a sensor would fail or, with older drivers, wake the GPU.
        names = ("utilization_percent", "temperature_c", "power_w", "power_limit_w", "fan_percent", "performance_level")
        return {**dict.fromkeys(names), "clocks": {"graphics_mhz": None, "memory_mhz": None}}

    hwmon = min(directory.glob("hwmon/hwmon*"), default=directory / "hwmon")
    power = attributes.number(hwmon / "power1_average")
    return {
        "utilization_percent": attributes.number(directory / "gpu_busy_percent"),
        "temperature_c": _temperature(hwmon),
        "power_w": _watts(attributes.number(hwmon / "power1_input") if power is None else power),
        "power_limit_w": _watts(attributes.number(hwmon / "power1_cap")),
        "fan_percent": _fan_percent(hwmon),
        "performance_level": attributes.text(directory / "power_dpm_force_performance_level"),
        "clocks": {
            "graphics_mhz": _clock(hwmon / "freq1_input", directory / "pp_dpm_sclk"),
            "memory_mhz": _clock(hwmon / "freq2_input", directory / "pp_dpm_mclk"),
        },
    }


def links(directory: Path) -> Links:
    port = _port_in_slot(directory)
    speed = None if is_asleep(directory) else attributes.text(port / "current_link_speed")
    rate = re.match(r"\d+(\.\d+)?", speed or "")
    return {
        "pcie_generation": PCIE_GENERATIONS.get(float(rate.group())) if rate else None,
        "pcie_width": attributes.number(port / "current_link_width") if rate else None,
        "nvlinks": [],
    }


def _port_in_slot(directory: Path) -> Path:
    """The PCI port that faces the slot. From Vega on, the GPU's own link ends at a switch on its card."""
    port = directory.resolve()
    while attributes.number(port.parent / "vendor", 16) == VENDOR_ID:
        port = port.parent
    return port


def _watts(microwatts: int | None) -> float | None:
    return None if microwatts is None else round(microwatts / 1e6, 1)


def _temperature(hwmon: Path) -> int | None:
    inputs = {attributes.text(label): label.name.replace("label", "input") for label in hwmon.glob("temp*_label")}
    inputs = inputs or {"edge": "temp1_input"}  # Early drivers have one sensor and no label.
    for sensor in TEMPERATURE_SENSORS:
        millidegrees = attributes.number(hwmon / inputs[sensor]) if sensor in inputs else None
        if millidegrees is not None:
            return round(millidegrees / 1000)
    return None


def _fan_percent(hwmon: Path) -> int | None:
    level = attributes.number(hwmon / "pwm1")
    return None if level is None else round(100 * level / (attributes.number(hwmon / "pwm1_max") or 255))


def _clock(sensor: Path, table: Path) -> int | None:
    hertz = attributes.number(sensor)
    if hertz is not None:
        return round(hertz / 1e6)
    starred = re.search(r"(\d+) *mhz *\*", attributes.text(table) or "", re.IGNORECASE)
    return int(starred.group(1)) if starred else None
