"""Running programs, waiting for things, and ending what was started."""

import shlex
import subprocess
import time
from pathlib import Path


class LabError(Exception):
    pass


def run(*command, check=True, timeout=600, **options):
    """Run a program to its end. A failure carries everything that it printed."""
    words = [str(word) for word in command]
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    result = subprocess.run(words, capture_output=True, text=True, timeout=timeout, check=False, **options)
    if check and result.returncode:
        raise LabError(f"{shlex.join(words)} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def wait_until(condition, what, timeout=180):
    """Return the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"Waited {timeout} s for {what}")
        time.sleep(0.1)
    return value


class ControlGroup:
    """Background processes that can be ended together, and without touching any other."""

    def __init__(self, name):
        self.path = Path(run("findmnt", "-nf", "-t", "cgroup2", "-o", "TARGET").stdout.strip()) / name

    def start(self, command, log):
        self.path.mkdir(parents=True, exist_ok=True)
        join = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.path]
        with open(log, "a") as output:
            words = [str(word) for word in ("setsid", "--fork", *join, *command)]
            subprocess.run(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=True)

    def end(self):
        if not self.path.exists():
            return
        (self.path / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (self.path / "cgroup.events").read_text(), f"{self.path} to empty")
        run("find", self.path, "-depth", "-type", "d", "-delete")
