"""The advice as plain data, for advice.json."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from typing import Any

from .advice import Advice, Option
from .fleet import device_counts
from .requests import requests
from .wording import answer, assumptions


def advice_dict(advice: Advice) -> dict[str, Any]:
    return {
        "answer": answer(advice),
        "choice": advice.chosen,
        "reason": advice.reason.value,
        "doubts": list(advice.doubts),
        "baseline": advice.baseline,
        "jobs": {"replayed": len(advice.tasks), "use_unknown": advice.unknown, "left_out": advice.left_out},
        "options": {option.key: _option(advice, option) for option in advice.options},
        "layouts": advice.layouts,
        "oversized_jobs": [
            {
                "job": task.job.id,
                "user": task.job.user,
                "model": kind.model,
                "had": task.need.had[0].label,
                "fits": kind.profile,
            }
            for task, kind in advice.oversized
        ],
        "assumptions": assumptions(advice),
    }


def _option(advice: Advice, option: Option) -> dict[str, Any]:
    devices: dict[str, dict[str, int]] = {}
    for kind, count in sorted(device_counts(card for card in option.setup.layout if not card.on_demand).items()):
        devices.setdefault(kind.model, {})[kind.label] = count
    return {
        "devices": devices,
        "on_demand_gpus": dict(Counter(card.model for card in option.setup.layout if card.on_demand)),
        "held_out": asdict(option.held_out),
        "gain": asdict(option.gain),
        "with_half_of_the_users": option.with_half and {**asdict(option.with_half), "gain": option.gain_with_half},
        "lost_requests": [{"request": one.text, "jobs": one.jobs, "instead": one.instead} for one in option.lost],
        "whole_history": asdict(option.overall),
        "requests": [
            {
                "model": request.kind.model,
                "profile": request.kind.label,
                "request": request.text,
                "jobs": request.jobs,
                "most_memory_mib": request.most_memory_mib,
                "most_utilization": request.most_utilization,
            }
            for request in requests(advice.fleet, option.setup, advice.tasks)
        ],
    }
