"""The official client, which only this feature needs."""

from __future__ import annotations

from contextlib import suppress
from decimal import Decimal
from typing import Any

from ...module_utils._core.base.errors import Invalid
from .._libraries import require


def library(name: str = "kubernetes") -> Any:
    return require(name, "Kubernetes support")


def preload() -> None:
    """Loading the client takes a second. Ansible forks for each host, so an action plugin calls this on import."""
    with suppress(Invalid):
        library().client.CoreV1Api  # noqa: B018


def quantity(text: str) -> Decimal:
    """The API writes 1000 as 1k."""
    return library().utils.parse_quantity(text)
