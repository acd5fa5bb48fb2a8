"""The official client, which only this feature needs."""

from __future__ import annotations

import sys
from contextlib import suppress
from decimal import Decimal
from typing import Any

from ...module_utils._core.base.errors import Invalid
from .._libraries import require

_SENDS_NO_TOKEN = "36.0.0"


def library(name: str = "kubernetes") -> Any:
    found = require(name, "Kubernetes support")
    if name == "kubernetes" and found.__version__ == _SENDS_NO_TOKEN:
        raise Invalid(
            f"Release {_SENDS_NO_TOKEN} of the Python package kubernetes sends no token. Install another on the "
            f"controller with `{sys.executable} -m pip install --upgrade 'kubernetes!={_SENDS_NO_TOKEN}'`."
        )
    return found


def preload() -> None:
    """Loading the client takes a second. Ansible forks for each host, so an action plugin calls this on import."""
    with suppress(Invalid):
        library().client.CoreV1Api  # noqa: B018


def quantity(text: str) -> Decimal:
    """The API writes 1000 as 1k."""
    return library().utils.parse_quantity(text)
