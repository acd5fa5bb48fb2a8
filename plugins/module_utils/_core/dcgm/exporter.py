"""The exporter's unit. It lists slices only when it starts, so a stale scrape means a restart."""

from __future__ import annotations

import errno
import hashlib
import math
import socket
import time
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ..base.containers import legacy_gpu_containers
from ..base.errors import Busy, DriverError, Invalid
from ..base.host import host_path, read_text, run
from ..base.systemd import show, systemctl
from ..base.waiting import attempts
from ..nvidia.model import Gpu
from .scrape import check_scrape, fetch

UNIT = "nvidia-dcgm-exporter.service"
UNIT_FILE = f"/etc/systemd/system/{UNIT}"
COUNTERS_FILE = "/etc/dcgm-exporter/slicewise-counters.csv"

_OUR_MARK = "Written by the slicewise.gpu"
_STEADY_SECONDS = 2
_PROFILING_SECONDS = 30


@dataclass(frozen=True)
class Exporter:
    address: str
    port: int

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Exporter | None:
        return None if options["exporter_port"] is None else cls(options["exporter_address"], options["exporter_port"])

    def refuse_other_exporter(self) -> None:
        """Spare an exporter that the site has set up. Its scrape would also pass for that of ours."""
        remedy = "or set `dcgm_exporter: none` to keep an exporter of your own."
        if _OUR_MARK not in (read_text(host_path(UNIT_FILE)) or _OUR_MARK):
            raise Invalid(f"{UNIT_FILE} is not from this collection, and is not replaced. Delete it, {remedy}")
        try:
            family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
            socket.create_server((self.address, self.port), family=family).close()
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise Invalid(
                    f"The exporter cannot listen: {error}. Correct `dcgm_exporter_address` or `dcgm_exporter_port`."
                ) from None
            if not _is_running(_unit_state()):
                raise Invalid(
                    f"Another program listens on port {self.port}. Stop it, change `dcgm_exporter_port`, {remedy}"
                ) from None

    def inspect(self, gpus: Sequence[Gpu]) -> list[str]:
        """Raise unless it runs and shows the host's devices. Return those that have no utilisation."""
        if not _is_running(_unit_state()):
            raise DriverError("The exporter is not running.")
        return check_scrape(fetch(self.address, self.port), gpus)

    def restart(self, gpus: Sequence[Gpu], timeout: int) -> list[str]:
        """Restart it, and wait until `inspect` has passed for a while: it can exit after its first answer."""
        systemctl("restart", UNIT)
        started = time.monotonic()
        invocation = _unit_state().get("InvocationID", "")
        right_since = None
        for _attempt in attempts(math.inf, pause=0.5):  # Once it is right, it gets the time to stay so.
            try:
                unmeasured = self.inspect(gpus)
            except DriverError as error:
                right_since = None
                state = _unit_state()
                if not _is_running(state) or state.get("InvocationID", "") != invocation:
                    raise _with_log("The exporter exited after it started.", invocation) from None
                if time.monotonic() - started > timeout:
                    raise _with_log(f"After {timeout} seconds: {error}", invocation) from None
            else:
                now = time.monotonic()
                right_since = right_since or now
                is_complete = not unmeasured or now - started > min(timeout, _PROFILING_SECONDS)
                if is_complete and now - right_since >= _STEADY_SECONDS:
                    break
        return unmeasured


def files_digest() -> str:
    texts = [read_text(host_path(path)) or "" for path in (UNIT_FILE, COUNTERS_FILE)]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


def load_unit_file(allow_daemon_reload: bool) -> None:
    state = _unit_state()
    if state["NeedDaemonReload"] == "yes" or state["FragmentPath"] != UNIT_FILE:
        guard_daemon_reload(allow_daemon_reload)
        systemctl("daemon-reload")


def guard_daemon_reload(allowed: bool) -> None:
    exposed = [] if allowed else legacy_gpu_containers()
    if exposed:
        raise Busy(
            f"Setting up DCGM is put off: it runs `systemctl daemon-reload`, which would take the GPUs from "
            f"{', '.join(exposed)}. Run again when they have ended, or set `dcgm_allow_daemon_reload: true`."
        )


def _unit_state() -> dict[str, str]:
    return show([UNIT], ("SubState", "InvocationID", "FragmentPath", "NeedDaemonReload"))[0]


def _is_running(state: dict[str, str]) -> bool:
    return state["SubState"] == "running"


def _with_log(problem: str, invocation: str) -> DriverError:
    match = f"_SYSTEMD_INVOCATION_ID={invocation}" if invocation else f"--unit={UNIT}"
    run(["journalctl", "--sync"])
    lines = run(["journalctl", "--no-pager", "--output=cat", "--lines=15", match]).stdout.strip()
    return DriverError(f"{problem} The log of {UNIT} ends with:\n{lines or '(nothing)'}", changed=True)
