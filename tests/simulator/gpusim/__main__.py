"""Calls one method of Host: python -m gpusim seed 0 3g@4 1g@0, or python -m gpusim hold 0 pid=77."""

from __future__ import annotations

import argparse
import json
import os
from typing import Any

from gpusim import Host


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def main() -> None:
    methods = [name for name in vars(Host) if not name.startswith("_") and name not in ("edit", "read")]
    parser = argparse.ArgumentParser(prog="gpusim", description=__doc__)
    parser.add_argument("--state", default=os.environ.get("GPUSIM_STATE", "/var/lib/gpusim"), help="the host's folder")
    parser.add_argument("method", type=lambda word: word.replace("-", "_"), choices=methods)
    parser.add_argument("words", nargs="*", metavar="VALUE|NAME=VALUE", help="JSON, or else text")
    arguments = parser.parse_args()
    values = [_value(word) for word in arguments.words if "=" not in word]
    named = {name: _value(text) for name, text in (word.split("=", 1) for word in arguments.words if "=" in word)}
    try:
        if arguments.method == "create":
            Host.create(arguments.state, *values, **named)
            return
        result = getattr(Host(arguments.state), arguments.method)(*values, **named)
    except (LookupError, OSError, TypeError, ValueError) as error:
        parser.exit(1, f"gpusim: {error}\n")
    if isinstance(result, str):
        print(result.rstrip("\n"))
    elif result is not None or arguments.method == "layout":
        print(json.dumps(result))


if __name__ == "__main__":
    main()
