"""The tasks that are running, and when one has run long enough to be named."""

from __future__ import annotations

from dataclasses import dataclass, field

from .notice import Line, host_list, hosts_by_text

# A task that sets this variable says what it waits for.
VARIABLE = "_gpu_waits_for"
# The seconds until a task is first named, if it says what it waits for and if it does not.
SOON, LATER = 5, 30
# After that each pause is this many times the time so far, within these bounds.
GROWTH, SHORTEST_PAUSE, LONGEST_PAUSE = 4, 60, 900


@dataclass
class _Running:
    name: str
    since: float
    named_after: float | None = None
    hosts: dict[str, str] = field(default_factory=dict)  # With what each waits for, or "".

    def is_due(self, seconds: float) -> bool:
        if self.named_after is None:
            return seconds >= (SOON if any(self.hosts.values()) else LATER)
        return seconds - self.named_after >= min(max(GROWTH * self.named_after, SHORTEST_PAUSE), LONGEST_PAUSE)


class Waits:
    def __init__(self) -> None:
        self._tasks: dict[str, _Running] = {}

    def begin(self, task: str, name: str, host: str, waits_for: str, now: float) -> None:
        if task not in self._tasks:
            self.forget_ended()
        self._tasks.setdefault(task, _Running(name, now)).hosts[host] = waits_for

    def end(self, task: str, host: str) -> None:
        if task in self._tasks:
            self._tasks[task].hosts.pop(host, None)

    def forget_ended(self) -> None:
        """Not as soon as its last host ends: with few forks, the next may be about to begin."""
        self._tasks = {task: running for task, running in self._tasks.items() if running.hosts}

    def due(self, now: float) -> list[Line]:
        lines = []
        for running in self._tasks.values():
            seconds = now - running.since
            if running.hosts and running.is_due(seconds):
                running.named_after = seconds
                for waits_for, hosts in hosts_by_text(running.hosts.items()).items():
                    what = f"waiting for {waits_for}" if waits_for else f'still in the task "{running.name}"'
                    lines.append(Line(f"{host_list(hosts)} {what} ({_duration(int(seconds))})"))
        return lines


def _duration(seconds: int) -> str:
    if seconds < 60:
        return f"{seconds} s"
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
