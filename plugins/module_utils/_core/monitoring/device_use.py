"""Each device's use, from the recording rules in a Prometheus."""

from __future__ import annotations

import math
from typing import Any, Callable, Iterator, Mapping

from ..base.errors import DriverError

_DAY = 24 * 3600
# The labels of a device, without its name, which may change.
_PLACE = ("host", "gpu_vendor", "gpu", "slice", "profile")
_BY = f"({', '.join(_PLACE)})"
_LOAD = f"max by {_BY} (gpu_device:utilization:ratio)"


def _idle(offset: str = "") -> str:
    return f"min by {_BY} (gpu_device:idle{offset})"


# A device that was not seen for a while is not known to have been idle, so its return counts like work.
_NOT_IDLE = f"{_idle()} == 0 or ({_idle()} unless {_idle(' offset 1m')} unless {_idle(' offset 10m')})"
# One point for each minute makes the hours independent of the interval between scrapes.
_DAILY = {
    "minutes": f"count_over_time(({_LOAD})[1d:1m])",
    "busy_minutes": f"sum_over_time(({_LOAD} >= 0)[1d:1m])",
    "not_idle": f"max_over_time(timestamp({_NOT_IDLE})[1d:1m])",
    "last_busy": f"max_over_time(timestamp({_idle()} == 0)[1d:1m])",
    "model": f"group by ({', '.join(_PLACE)}, model) (last_over_time(gpu_device:info[1d]))",
}

Query = Callable[[Mapping[str, Any]], Any]  # Takes the parameters of /api/v1/query, and gives the answer.


def read_use(query: Query, days: int) -> dict[str, Any]:
    """Return the result of `prometheus_use_info`. A day at a time keeps each query within Prometheus's limits."""
    ((_labels, now),) = _series(query, "vector(time())")
    until = math.floor(now) + 0.5  # Before Prometheus 3, a point on the edge of two days would count in both.
    devices: dict[tuple[str, ...], dict[str, Any]] = {}
    for day in reversed(range(days)):
        for figure, expression in _DAILY.items():
            for labels, value in _series(query, expression, until - day * _DAY):
                device = devices.setdefault(_place(labels), _new_device(labels))
                if figure == "model":
                    device["model"] = labels.get("model", "")
                else:
                    device[figure] = device[figure] + value if figure.endswith("minutes") else value
    for labels, value in _series(query, "gpu_device:idle", until):
        if _place(labels) in devices:
            devices[_place(labels)].update(is_idle=value == 1, name=labels.get("name", ""))
    return {"changed": False, "since": until - days * _DAY, "until": until, "devices": list(devices.values())}


def _place(labels: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(labels.get(label, "") for label in _PLACE)


def _new_device(labels: Mapping[str, str]) -> dict[str, Any]:
    figures = {"minutes": 0, "busy_minutes": 0, "not_idle": None, "last_busy": None, "is_idle": False}
    return {**dict(zip(_PLACE, _place(labels))), "model": "", "name": "", **figures}


def _series(query: Query, expression: str, moment: float | None = None) -> Iterator[tuple[Mapping[str, str], float]]:
    answer = query({"query": expression, **({"time": moment} if moment else {})})
    try:
        return iter([(series["metric"], float(series["value"][1])) for series in answer["data"]["result"]])
    except (LookupError, TypeError, ValueError):
        raise DriverError("Its answer is not that of Prometheus's API.") from None
