"""The report as one HTML file."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Mapping

import jinja2
from markupsafe import Markup, escape

from .details import host_details
from .view import host_views, legend_words, mark_counts, total_views

_SCRIPTS = ("query.js", "details.js", "keys.js", "page.js")


def page_text(report: Mapping[str, Any]) -> str:
    hosts, totals = host_views(report), total_views(report["totals"])
    script = "\n".join(['"use strict";', *map(_source, _SCRIPTS)])
    details = json.dumps(list(map(host_details, hosts)), separators=(",", ":"))
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(breakable=_breakable, prose=_prose)
    return environment.get_template("page.html.j2").render(
        time=report["time"],
        totals=report["totals"],
        present=[row for row in totals if row.counts["total"]],
        absent=[row for row in totals if not row.counts["total"]],
        hosts=hosts,
        marks=mark_counts(hosts),
        legend=legend_words(hosts),
        # Without a "<", no name can end the element that holds the data.
        details=details.replace("<", "\\u003c"),
        style=_source("page.css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


@lru_cache(maxsize=None)
def _breakable(label: str) -> Markup:
    """Let a narrow cell wrap 1c.3g.40gb+me between its parts."""
    return Markup("<wbr>").join(re.split(r"(?<=\.)|(?=\+)", label))


def _prose(message: str) -> Markup:
    """Show what a message has between backticks as code."""
    parts = enumerate(re.split("`([^`]+)`", message))
    return Markup().join(Markup("<code>%s</code>") % part if position % 2 else escape(part) for position, part in parts)
