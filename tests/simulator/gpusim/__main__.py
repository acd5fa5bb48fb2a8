"""Calls one method of Host: gpusim seed 0 3g@4 1g@0. `gpusim twin --help` tells how to copy a real fleet."""

from __future__ import annotations

import argparse
import json
import os
import sys
from typing import Any

from gpusim import Host, files
from gpusim.systemd import Systemd


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def main() -> None:
    if sys.argv[1:2] == ["twin"]:
        from gpusim.twin import command  # Only this needs PyYAML.

        command.main(sys.argv[2:])
        return
    methods = [name for name in vars(Host) if not name.startswith("_") and name not in ("edit", "read")]
    parser = argparse.ArgumentParser(prog="gpusim", description=__doc__)
    parser.add_argument("--state", default=os.environ.get("GPUSIM_STATE", "/var/lib/gpusim"), help="the host's folder")
    parser.add_argument("method", type=lambda word: word.replace("-", "_"), choices=[*methods, "install_systemd"])
    parser.add_argument("words", nargs="*", metavar="VALUE|NAME=VALUE", help="JSON, or else text")
    arguments = parser.parse_args()
    values = [_value(word) for word in arguments.words if "=" not in word]
    named = {name: _value(text) for name, text in (word.split("=", 1) for word in arguments.words if "=" in word)}
    try:
        if arguments.method == "create":
            if files.INSTALLED_LIBRARIES.is_dir():
                named.setdefault("library", files.INSTALLED_LIBRARIES)
            Host.create(arguments.state, *values, **named)
            return
        if not os.path.isfile(os.path.join(arguments.state, "state")):
            raise FileNotFoundError(f"{arguments.state} is no simulated host. Name one with --state, or `create` it.")
        if arguments.method == "install_systemd":
            Systemd.install(Host(arguments.state))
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
