"""A bounded sample of DCGM's fields, for each GPU and slice."""

from __future__ import annotations

import difflib
import re
import time
from typing import Any, Mapping, Sequence

from ..base.errors import DriverError, Invalid
from ..base.values import folded, shown, text_list, whole_number
from ..gpus.exclusion import Exclusion
from ..gpus.selection import parse_selection
from ..nvidia.driver import read_gpus
from . import output
from .dcgmi import entity_list, read, read_entities
from .devices import required, slices, whole
from .output import Entity, Field

MAX_FIELDS = 64
MAX_SAMPLES = 1000
MAX_SECONDS = 3600
MIN_INTERVAL = 0.1
# Profiling fields are blank until DCGM has two readings of its counters.
WARM_UP_SAMPLES = 2

# Where the exporter's name for a field is not DCGM_FI_, a class and dcgmi's name.
_MACRO_SPELLINGS = ((r"^dcgm_fi_(dev|prof)_(pipe_)?", ""), (r"_util$", "_utilization"), (r"_vol_", "_volatile_"))


def sample(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `dcgm_metrics_info`."""
    count, interval = whole_number(options["samples"], "`samples`", MAX_SAMPLES, least=1), options["interval"]
    rounds = count + WARM_UP_SAMPLES
    if not MIN_INTERVAL <= interval <= MAX_SECONDS / rounds:
        raise Invalid(
            f"`interval` must be at least {MIN_INTERVAL} seconds, and {count} samples with {WARM_UP_SAMPLES} to warm "
            f"up may take at most {MAX_SECONDS} seconds. It is {interval:g}. Use Prometheus for longer records."
        )
    gpus = parse_selection(options["gpus"]).pick(required(read_gpus(Exclusion.of(options))))
    fields = find_fields(options["fields"], read(output.parse_fields, "dmon", "-l"))
    known = read_entities()
    devices = {device.entity(known): device for gpu in gpus for device in (whole(gpu), *slices(gpu))}

    def parse_all_rounds(text: str) -> dict[Entity, list[list[float | None]]]:
        found = output.parse_samples(text, len(fields))
        if found.keys().isdisjoint(devices) or any(len(rows) != rounds for rows in found.values()):
            raise DriverError(
                f"`dcgmi dmon` did not print {rounds} rows for each device. It ended with: {text[-300:]!r}"
            )
        return found

    readings = read(
        parse_all_rounds,
        *("dmon", "-e", ",".join(str(field.id) for field in fields), "-i", entity_list(list(devices))),
        *("-d", str(round(interval * 1000)), "-c", str(rounds)),
        timeout=2 * rounds * interval + 120,
    )
    ended = time.time()  # dmon prints no times, and exits right after its last sample.
    blank: list[list[float | None]] = [[None] * len(fields)] * rounds
    rows = [
        {
            "time": _timestamp(ended - (rounds - 1 - number) * interval),
            "gpu": device.gpu,
            "slice": device.selector if device.profile else None,
            "profile": device.profile,
            "uuid": device.uuid,
            "readings": {field.name: value for field, value in zip(fields, readings.get(entity, blank)[number])},
        }
        for number in range(WARM_UP_SAMPLES, rounds)
        for entity, device in devices.items()
    ]
    warnings = []
    silent = [device.selector for entity, device in devices.items() if entity not in readings]
    if silent:
        warnings.append(
            f"DCGM printed nothing for {', '.join(silent)}, so their readings are null. "
            "DCGM 3 leaves out the whole GPUs of a host that has slices."
        )
    return {
        "changed": False,
        "fields": [{"id": field.id, "name": field.name} for field in fields],
        "samples": rows,
        "warnings": warnings,
    }


def find_fields(names: Any, known: Sequence[Field]) -> list[Field]:
    """Resolve ids and names against the fields of the installed DCGM, in the order given and without repeats."""
    words = list(dict.fromkeys(text_list(names)))
    if not 1 <= len(words) <= MAX_FIELDS:
        raise Invalid(f"`fields` must name 1 to {MAX_FIELDS} fields, not {len(words)}.")
    return list(dict.fromkeys(_find_field(word, known) for word in words))


def _find_field(word: str, known: Sequence[Field]) -> Field:
    name = converted = folded(word)
    for pattern, replacement in _MACRO_SPELLINGS:
        converted = re.sub(pattern, replacement, converted)
    matches = [field for field in known if name in (str(field.id), field.name.lower())] or [
        field for field in known if converted in (field.name.lower(), field.short_name.lower())
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        choices = ", ".join(f"{field.id} ({field.name})" for field in matches)
        raise Invalid(f"{shown(word)} names several DCGM fields: {choices}. Give the id.")
    close = difflib.get_close_matches(converted[:100], [field.name for field in known])
    hint = f" Close names: {', '.join(close)}." if close else ""
    raise Invalid(f"DCGM has no field {shown(word)}.{hint} `dcgmi dmon -l` lists them all.")


def _timestamp(seconds: float) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{int(seconds % 1 * 1000):03d}Z"
