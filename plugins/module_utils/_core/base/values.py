"""Small values as people type them: quoted, padded, in any letter case."""

from __future__ import annotations

import re
from typing import Any, Collection, Mapping, Sequence

from .errors import Invalid

MAX_SECONDS = 30 * 24 * 3600
DEFAULT_CHANGE_TIMEOUT = 900
DEFAULT_MAX_UNAVAILABLE = 10

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def clean(value: Any) -> str:
    """Drop the spaces, line ends and byte-order mark around a value."""
    return str(value).replace("\ufeff", "").strip()


def folded(value: Any) -> str:
    return clean(value).lower()


def shown(value: Any) -> str:
    """Quote a value for a message, cut to a length that stays readable."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def whole_number(value: Any, what: str, most: int, least: int = 0) -> int:
    match = re.fullmatch(r"\+?([0-9]{1,18})(?:\.0+)?", clean(value))
    if match is None or not least <= int(match[1]) <= most:
        raise Invalid(f"{what} must be a whole number from {least} to {most}, not {shown(value)}.")
    return int(match[1])


def boolean(value: Any, what: str) -> bool:
    try:
        return _BOOLEANS[folded(value)]
    except KeyError:
        raise Invalid(f"{what} must be true or false, not {shown(value)}.") from None


def switch(variables: Mapping[str, Any], name: str) -> bool:
    """Read an on/off variable, which an AWX survey may leave blank."""
    value = variables.get(name)
    return value is not None and clean(value) != "" and boolean(value, f"`{name}`")


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def text_list(value: Any) -> list[str]:
    """Read a list, or text with commas or spaces between its items."""
    items = [] if value is None else as_list(value)
    return [word for item in items for word in clean(item).replace(",", " ").split()]


def name_list(value: Any) -> list[str]:
    """Read names that have no brackets or quotes of their own. `-e names=[a,b]` gives them as one text with those."""
    return text_list([re.sub(r"""[\[\]'"]""", " ", word) for word in text_list(value)])


def check_keys(value: Any, allowed: Collection[str], what: str) -> dict[str, Any]:
    """Return a mapping with its keys folded, refusing unknown and repeated ones."""
    if not isinstance(value, Mapping):
        raise Invalid(f"{what} must be a mapping with the keys {', '.join(allowed)}, not {shown(value)}.")
    checked = {}
    for key, item in value.items():
        name = folded(key)
        if name not in allowed:
            raise Invalid(f"{what} has the unknown key {shown(key)}. Valid keys: {', '.join(allowed)}.")
        if name in checked:
            raise Invalid(f"{what} gives {name} twice. Keep one.")
        checked[name] = item
    return checked


def nearly(word: str, words: Collection[str], likeness: float) -> str | None:
    """The one of `words` that this looks like a misspelling of. Those that differ only in digits are its siblings."""
    from difflib import get_close_matches  # Not for a converged host.

    letters = re.sub("[0-9]", "", word)
    close = get_close_matches(word, words, len(words), likeness) if words else []
    return next((other for other in close if re.sub("[0-9]", "", other) != letters or not letters), None)


def some(names: Sequence[object], most: int) -> str:
    """List the first few, and count the rest."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def number(variables: Mapping[str, Any], name: str, default: int, most: int, least: int = 1) -> int:
    """Read a variable with a whole number, which an AWX survey may leave blank."""
    value = variables.get(name)
    return default if value is None or not clean(value) else whole_number(value, f"`{name}`", most, least)
