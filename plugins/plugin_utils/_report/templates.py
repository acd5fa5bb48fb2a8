"""The templates and the style that the collection's pages share."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable

import jinja2
from markupsafe import Markup, escape

FOLDER = Path(__file__).parent


def template(path: Path, **filters: Callable[..., Any]) -> jinja2.Template:
    """Values are escaped. It can include files from its own folder and from this one."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([path.parent, FOLDER]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(filters, breakable=_breakable, prose=_prose)
    return environment.get_template(path.name)


def source(name: str, folder: Path = FOLDER) -> str:
    return (folder / name).read_text(encoding="utf-8")


@lru_cache(maxsize=None)
def _breakable(label: str) -> Markup:
    """Let a narrow cell wrap 1c.3g.40gb+me between its parts."""
    return Markup("<wbr>").join(re.split(r"(?<=\.)|(?=\+)", label))


def _prose(message: str) -> Markup:
    """Show what a message has between backticks as code."""
    parts = enumerate(re.split("`([^`]+)`", message))
    return Markup().join(Markup("<code>%s</code>") % part if position % 2 else escape(part) for position, part in parts)
