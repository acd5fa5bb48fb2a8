"""NVIDIA's device plugin for Kubernetes, as a process of the host."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

from ..base.host import host_path
from ..base.processes import process_table

_NAME = "nvidia-device-p"  # The kernel cuts a process's name short.


def reload_device_plugin() -> list[int]:
    """Have it read the devices again, with the signal that its own config manager sends. Returns the pids."""
    told = []
    for process in process_table().values():
        with suppress(FileNotFoundError, ProcessLookupError):
            # Under another root, the pids may be those of another namespace.
            if process.name == _NAME and host_path(f"/proc/{process.pid}").samefile(f"/proc/{process.pid}"):
                os.kill(process.pid, signal.SIGHUP)
                told.append(process.pid)
    return told
