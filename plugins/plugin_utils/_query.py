"""JMESPath over the devices of a fleet."""

from __future__ import annotations

import json
from typing import Any

from ..module_utils._core.base.errors import Invalid
from ..module_utils._core.base.values import clean, shown
from ._device_rows import device_rows
from ._fleet_facts import gpus_by_host
from ._libraries import require


def query(fleet: Any, expression: Any) -> Any:
    jmespath = require("jmespath", "gpu_query")
    if not isinstance(expression, str) or not clean(expression):
        raise Invalid(f"gpu_query needs a JMESPath expression, such as \"[?state=='idle']\", not {shown(expression)}.")
    # JMESPath's functions go by the name of a value's class, and so refuse Ansible's own strings and numbers.
    rows = json.loads(json.dumps(device_rows(gpus_by_host(fleet))))
    try:
        return jmespath.search(clean(expression), rows, jmespath.Options(custom_functions=_functions(jmespath)))
    except (TypeError, ValueError) as error:  # Its own errors are ValueErrors, and comparing text with a number is not.
        raise Invalid(f"gpu_query cannot use this expression. {error}") from None


def _functions(jmespath: Any) -> Any:
    """Let the text tests pass over null, or one whole GPU would fail `starts_with(profile, '3g')` for the fleet."""
    signature = jmespath.functions.signature

    class Functions(jmespath.functions.Functions):
        @signature({"types": ["string", "null"]}, {"types": ["string"]})
        def _func_starts_with(self, text: str | None, prefix: str) -> bool:
            return text is not None and text.startswith(prefix)

        @signature({"types": ["string", "null"]}, {"types": ["string"]})
        def _func_ends_with(self, text: str | None, suffix: str) -> bool:
            return text is not None and text.endswith(suffix)

        @signature({"types": ["array", "string", "null"]}, {"types": []})
        def _func_contains(self, subject: Any, item: Any) -> bool:
            if isinstance(subject, str):
                return isinstance(item, str) and item in subject
            return item in (subject or ())

    return Functions()
