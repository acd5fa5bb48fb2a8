"""A real ansible-playbook run against a lab."""

import contextlib
import json
import logging
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

# pytest shows what is logged when a test fails.
LOG = logging.getLogger(__name__)
LOG.setLevel(logging.INFO)

PROGRAM = str(Path(sys.executable).with_name("ansible-playbook"))
COLLECTIONS = str(Path(__file__).resolve().parents[3] / ".build" / "collections")
CONFIG = str(Path(__file__).resolve().parents[2] / "ansible.cfg")
RECAP_LINE = re.compile(r"^(\S+) +: (ok=\d+.*)$", re.MULTILINE)


class Playbook:
    """`limit` is a host pattern and `variables` are extra vars."""

    def __init__(self, lab, playbook, arguments, limit=None, variables=None, environment=None):
        command = [PROGRAM, "--inventory", str(lab.inventory), str(playbook), *map(str, arguments)]
        if limit:
            command += ["--limit", limit]
        if variables:
            command += ["--extra-vars", json.dumps(variables, default=str)]
        # Molecule's own settings would apply to this run too.
        inherited = {name: value for name, value in os.environ.items() if name != "ANSIBLE_FORCE_COLOR"}
        with tempfile.NamedTemporaryFile(dir=lab.folder, prefix="playbook-", suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self._process = subprocess.Popen(
                command,
                cwd=lab.scenario,
                env={
                    **inherited,
                    "ANSIBLE_CONFIG": CONFIG,
                    "ANSIBLE_COLLECTIONS_PATH": COLLECTIONS,
                    "ANSIBLE_NOCOLOR": "1",
                    **(environment or {}),
                },
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    @property
    def returncode(self):
        """None while it runs."""
        return self._process.poll()

    @property
    def recap(self):
        """The PLAY RECAP: recap["node1"]["changed"]."""
        return {
            host: {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", counts)}
            for host, counts in RECAP_LINE.findall(self.output)
        }

    def wait(self, timeout=900):
        try:
            self._process.wait(timeout)
        finally:
            self.kill()
            LOG.info(self.output)
        return self

    def kill(self):
        """End the controller as a power cut would: with no chance to tidy up."""
        if self.returncode is not None:
            return
        os.kill(self._process.pid, signal.SIGSTOP)
        # Workers lead sessions of their own, so the process group does not cover them.
        for pid in [*_descendants(self._process.pid), self._process.pid]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.wait()


def _descendants(pid):
    children = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True, text=True, check=False)
    for child in map(int, children.stdout.split()):
        yield child
        yield from _descendants(child)
