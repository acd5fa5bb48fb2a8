"""A way from this machine's loopback to a port of a test host, for clients that run on the controller."""

import sys
from pathlib import Path

from .commands import ControlGroup, wait_until


class Forward:
    """Its relay runs until the lab goes down, so every process that uses the name meets the same port."""

    def __init__(self, host, port, name):
        lab = host.lab
        self._folder = lab.folder / "forwards" / name
        listening = self._folder / "port"
        if not listening.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            self.restore()
            relay = [sys.executable, Path(__file__).with_name("relay.py"), self._folder, f"/run/netns/{lab.netns}"]
            ControlGroup(f"{lab.netns}/forwards").start([*relay, host.address, port], self._folder / "log")
        self.port = int(wait_until(lambda: listening.exists() and listening.read_text(), f"the relay to {host.name}"))

    def cut(self, silent=False):
        """Close each connection when it next carries data or, with `silent`, drop the data as a firewall would."""
        self._set("silent" if silent else "closed")

    def restore(self):
        self._set("open")

    def _set(self, state):
        (self._folder / "state.new").write_text(state)
        (self._folder / "state.new").replace(self._folder / "state")
