"""One spelling for each kind of value, whether slurm.conf gives it or scontrol prints it."""

from __future__ import annotations

import math
import re

from ..base import slurm_conf as conf
from ..base.hostlists import compress, expand, in_order
from . import gres

UNLIMITED = "UNLIMITED"


def number(text: str) -> str:
    match = re.fullmatch(r"([0-9]+)(k?)", text.lower())
    if match is None:
        return UNLIMITED if text.upper() in ("INFINITE", "-1") else text.upper()
    return str(int(match[1]) * (1024 if match[2] else 1))


def time(text: str) -> str:
    """Slurm rounds up to minutes. Without days, one number is minutes and two are minutes and seconds."""
    match = re.fullmatch(r"(?:([0-9]+)-)?([0-9]+(?::[0-9]+){0,2})", text)
    if match is None:
        return number(text)
    parts = [int(part) for part in match[2].split(":")]
    hours, whole, seconds = [*parts, 0, 0][:3] if match[1] or len(parts) == 3 else [0, *parts, 0][:3]
    return f"{(int(match[1] or 0) * 24 + hours) * 60 + whole + -(-seconds // 60)} minutes"


def minutes(spelt: str) -> float:
    return int(spelt.split()[0]) if spelt.endswith(" minutes") else math.inf


def yes_or_no(text: str) -> str:
    return "YES" if conf.is_yes(text) else "NO"


def names(text: str) -> str:
    return "ALL" if text.upper() == "ALL" else ",".join(sorted(set(filter(None, text.split(",")))))


def folded_names(text: str) -> str:
    return names(text.lower())


def hosts(text: str) -> str:
    return "ALL" if text.upper() == "ALL" else compress(in_order(set(expand(text))))


def sharing(text: str) -> str:
    short = {"YES": "YES:4", "FORCE": "FORCE:4", "YES:1": "NO", "YES:0": "NO", "FORCE:0": "NO"}
    return short.get(text.upper(), text.upper())


def state(text: str) -> str:
    """Slurm reads only the start of the word."""
    return next((one for one in ("UP", "DOWN", "DRAIN", "INACTIVE") if text.upper().startswith(one)), text)


def resources(text: str) -> str:
    counts = sorted(gres.counts(text).items())
    return ",".join(":".join(filter(None, (name, kind, str(count)))) for (name, kind), count in counts)


def allowed(text: str) -> str:
    return names(text) or "ALL"


def folded_allowed(text: str) -> str:
    return allowed(text.lower())


def allowed_hosts(text: str) -> str:
    return hosts(text) or "ALL"


def weight(text: str) -> str:
    return str(2**32 - 2) if number(text) == UNLIMITED else number(text)


def binding(text: str) -> str:
    return ",".join(sorted(word.rstrip("s") for word in text.lower().split(",") if word not in ("", "off")))


def preemption(text: str) -> str:
    """Without the flags that hold for the whole cluster."""
    modes = {{"ON": "SUSPEND"}.get(word, word) for word in text.upper().split(",")}
    return next(iter(sorted(modes.intersection(("CANCEL", "REQUEUE", "SUSPEND")))), "OFF")


def first_word(text: str) -> str:
    """scontrol prints a space in a value as it prints the one before the next field."""
    return text.partition(" ")[0].lower()
