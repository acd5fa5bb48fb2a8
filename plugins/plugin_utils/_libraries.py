"""Controller libraries that only one feature needs."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from ..module_utils._core.base.errors import Invalid


def require(library: str, feature: str) -> Any:
    try:
        return importlib.import_module(library)
    except ImportError as error:
        raise Invalid(
            f"{feature} needs the Python package {library} on the controller ({error}). "
            f"Install it with `{sys.executable} -m pip install {library}`."
        ) from None
