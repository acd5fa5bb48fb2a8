"""The report as one HTML file."""

from __future__ import annotations

import base64
import hashlib
import json
from typing import Any, Mapping

from .details import host_details
from .templates import FOLDER, source, template
from .view import host_views, legend_words, mark_counts, total_views

_SCRIPTS = ("query.js", "details.js", "keys.js", "page.js")


def page_text(report: Mapping[str, Any]) -> str:
    hosts, totals = host_views(report), total_views(report["totals"])
    script = "\n".join(['"use strict";', *map(source, _SCRIPTS)])
    details = json.dumps(list(map(host_details, hosts)), separators=(",", ":"))
    return template(FOLDER / "page.html.j2").render(
        time=report["time"],
        totals=report["totals"],
        present=[row for row in totals if row.counts["total"]],
        absent=[row for row in totals if not row.counts["total"]],
        hosts=hosts,
        marks=mark_counts(hosts),
        legend=legend_words(hosts),
        # Without a "<", no name can end the element that holds the data.
        details=details.replace("<", "\\u003c"),
        style=source("page.css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
