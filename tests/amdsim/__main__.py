"""Commands for the shim and for units on a test host: python3 -m amdsim ROOT COMMAND ARGUMENT..."""

import sys

from . import boards
from .host import AmdHost


def main(root, command, *arguments):
    host = AmdHost(root)
    if command == "store":
        return host.store(int(arguments[0]), *arguments[1:])
    if command == "create":
        AmdHost.create(root, [getattr(boards, name)() for name in arguments])
    elif command == "boot":
        host.reboot()
    elif command == "fail":
        host.fail(int(arguments[0]), arguments[1])
    elif command == "open":
        host.run_process(arguments[0])
    elif command == "close":
        host.end_process(arguments[0])
    else:
        return f"unknown command: {command}"
    return 0


sys.exit(main(*sys.argv[1:]))
