# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: progress
type: stdout
short_description: Show progress, failures and the summary, and nothing else
version_added: 1.4.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Shows each host as its change ends, what a long task is waiting for, warnings, each failure once, and the summary.
  - It works for any playbook. One that has no summary of its own ends with its hosts by outcome.
  - With C(--diff) it shows the differences, and with C(-v) the messages of your own C(debug) tasks.
requirements:
  - Set it as the stdout callback in the configuration.
"""

EXAMPLES = r"""
# In ansible.cfg:
#   [defaults]
#   stdout_callback = slicewise.gpu.progress
#
# Or for one shell:
#   export ANSIBLE_STDOUT_CALLBACK=slicewise.gpu.progress
"""

import atexit
import threading
import time
from dataclasses import replace
from functools import wraps
from typing import Any, Callable, Iterable

from ansible import constants, context
from ansible.plugins.callback import CallbackBase

from ..plugin_utils._output.notice import CALLBACK, IN_SUMMARY, KEY, Line, Notice, host_list, hosts_by_text, printable
from ..plugin_utils._output.task_events import Event, debug_lines, is_ours, may_be_rescued, name_of, waits_for
from ..plugin_utils._output.transcript import Failure, Transcript
from ..plugin_utils._output.waits import Waits

_COLOURS = {
    "changed": constants.COLOR_CHANGED,
    "differs": constants.COLOR_CHANGED,
    "deferred": constants.COLOR_WARN,
    "failed": constants.COLOR_ERROR,
    "unreachable": constants.COLOR_UNREACHABLE,
}


def _locked(method: Callable[..., None]) -> Callable[..., None]:
    """The timer shares the callback's state with Ansible's events."""

    @wraps(method)
    def locked(self: CallbackModule, *arguments: Any, **options: Any) -> None:
        with self._lock:
            method(self, *arguments, **options)

    return locked


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = CALLBACK

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._transcript, self._waits = Transcript(), Waits()
        self._failed_items: dict[str, list[Failure]] = {}
        self._lost_items: dict[str, list[tuple[str, str]]] = {}  # Each item may have a delegate of its own.
        self._warnings: list[tuple[str, str]] = []  # Those of the running task, to be said once for all its hosts.
        self._warned: set[tuple[str, str]] = set()
        self._lock = threading.RLock()
        self._timer: threading.Thread | None = None

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._release()

    @_locked
    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._print([])
        self._waits.forget_ended()

    @_locked
    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._waits.begin(task._uuid, name_of(task), host.get_name(), waits_for(host, task), time.monotonic())
        if self._timer is None:
            # Ansible sends no event while a task runs, and none when it is interrupted.
            self._timer = threading.Thread(target=self._name_long_tasks, daemon=True)
            self._timer.start()
            atexit.register(self._release)

    @_locked
    def v2_runner_on_skipped(self, result: Any) -> None:
        self._end(result)

    @_locked
    def v2_runner_on_ok(self, result: Any) -> None:
        event, _items = self._end(result)
        if event.result.get("changed") and not is_ours(event.task):
            self._transcript.note_other_work()
        if "results" not in event.result:
            self._show(event)

    @_locked
    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._show(Event.read(result))

    @_locked
    def v2_runner_item_on_failed(self, result: Any) -> None:
        event = Event.read(result)
        if event.result.get("unreachable"):
            self._lost_items.setdefault(event.host, []).append((event.target, event.message))
        else:
            self._failed_items.setdefault(event.host, []).append(event.failure(self._get_item_label(event.result)))

    @_locked
    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        event, items = self._end(result)
        if KEY in event.result:
            self._show(event)
        for failure in items or [event.failure()]:
            if IN_SUMMARY in event.result:
                self._transcript.hold(replace(failure, is_in_summary=True))
            elif not is_ours(event.task):
                self._transcript.note_other_work()
                label = "failed (ignored)" if ignore_errors else failure.label
                self._print(self._transcript.fail(replace(failure, label=label)))
            elif ignore_errors or may_be_rescued(event.task):
                self._transcript.hold(failure)
            else:
                self._print(self._transcript.fail(failure))

    @_locked
    def v2_runner_on_unreachable(self, result: Any) -> None:
        event, items = self._end(result)
        for failure in items:
            self._print(self._transcript.fail(failure))
        for target, message in dict(self._lost_items.pop(event.host, [(event.target, event.message)])).items():
            self._print(self._transcript.lose(target, message, on_behalf_of=event.host))

    @_locked
    def v2_on_file_diff(self, result: Any) -> None:
        event = Event.read(result)
        if event.result.get("changed") and (diff := self._get_diff(event.result.get("diff") or [])):
            self._print([Line(f"{event.host}: {name_of(event.task)}")])
            self._display.display(diff.rstrip("\n"))

    @_locked
    def v2_playbook_on_stats(self, stats: Any) -> None:
        counts = {host: stats.summarize(host) for host in stats.processed}
        self._print(self._transcript.close(counts, is_check=bool(context.CLIARGS.get("check"))))
        self._transcript = Transcript()

    def _end(self, result: Any) -> tuple[Event, list[Failure]]:
        """Take a task's last event on a host, and return it with the items of its loop that failed."""
        event = Event.read(result)
        self._waits.end(event.task._uuid, event.host)
        self._warnings += [(event.host, " ".join(str(text).split())) for text in event.result.get("warnings", ())]
        self._handle_warnings({key: event.result[key] for key in ("deprecations",) if key in event.result})
        return event, self._failed_items.pop(event.host, [])

    def _show(self, event: Event) -> None:
        if KEY in event.result:
            self._print(self._transcript.tell(Notice.from_dict(event.result[KEY])))
        elif event.is_debug and (is_ours(event.task) or self._display.verbosity):
            self._clean_results(event.result, event.task.action)
            self._print(Line(f"{event.host}: {line}") for line in debug_lines(event.result))

    def _name_long_tasks(self) -> None:
        while True:
            time.sleep(1)
            with self._lock:
                if lines := self._waits.due(time.monotonic()):
                    self._release()  # A failure must not sit out another host's wait.
                    self._print(lines)

    @_locked
    def _release(self) -> None:
        self._print(self._transcript.release())

    def _print(self, lines: Iterable[Line]) -> None:
        """Print the warnings so far, and then the lines."""
        for text, hosts in hosts_by_text(one for one in self._warnings if one not in self._warned).items():
            self._display.warning(printable(f"{host_list(hosts)}: {text}"))
        self._warned.update(self._warnings)
        self._warnings.clear()
        for line in lines:
            self._display.display(printable(line.text), color=_COLOURS.get(line.outcome or ""))
