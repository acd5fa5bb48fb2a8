"""Ansible's tasks and results, read the same way on every supported ansible-core."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, MutableMapping, NamedTuple

from ansible.errors import AnsibleError
from ansible.template import Templar

from .transcript import Failure
from .waits import VARIABLE

_COLLECTION = "slicewise.gpu."
_DEBUG = ("debug", "ansible.builtin.debug", "ansible.legacy.debug")
_MOST_OUTPUT_LINES = 20


class Event(NamedTuple):
    host: str
    task: Any
    result: MutableMapping[str, Any]  # Ansible has censored it if the task has no_log.

    @classmethod
    def read(cls, given: Any) -> Event:
        # The public names came with 2.19, and the private ones are to go.
        if hasattr(given, "result"):
            return cls(given.host.get_name(), given.task, given.result)
        return cls(given._host.get_name(), given._task, given._result)

    @property
    def is_debug(self) -> bool:
        return self.task.action in _DEBUG

    @property
    def target(self) -> str:
        """The host that the task connected to."""
        return str(self.task.delegate_to or self.host)

    @property
    def message(self) -> str:
        text = next(filter(None, map(self.result.get, ("censored", "msg", "reason"))), "The task gave no message.")
        return " ".join((" ".join(map(str, text)) if isinstance(text, list) else str(text)).split())

    def failure(self, item: Any = None) -> Failure:
        streams = (self.result.get(key) for key in ("stderr", "module_stderr", "stdout", "module_stdout"))
        output = str(next(filter(None, streams), "")).strip().splitlines()
        if output[_MOST_OUTPUT_LINES:]:
            output = [f"({len(output) - _MOST_OUTPUT_LINES} earlier lines)", *output[-_MOST_OUTPUT_LINES:]]
        notes = [f"{key}: {value}" for key, value in (("item", item), ("rc", self.result.get("rc"))) if value]
        return Failure(self.host, name_of(self.task), self.message, [*notes, *output])


def name_of(task: Any) -> str:
    return str(task.name or task.action)


def _with_parents(task: Any) -> Iterator[Any]:
    while task is not None:
        yield task
        task = task._parent


def is_ours(task: Any) -> bool:
    """Whether it runs under a role of the collection."""
    return any(one._role and one._role.get_name().startswith(_COLLECTION) for one in _with_parents(task))


def may_be_rescued(task: Any) -> bool:
    return any(getattr(one, "rescue", None) for one in _with_parents(task))


def waits_for(host: Any, task: Any) -> str:
    if VARIABLE not in task.vars or task.no_log:
        return ""
    try:
        variables = task.get_variable_manager().get_vars(play=task.get_play(), host=host, task=task)
        text = Templar(loader=task.get_loader(), variables=variables).template(task.vars[VARIABLE])
    except AnsibleError:
        return ""  # As for a task that is about to be skipped, whose variables may be missing.
    return " ".join(str(text or "").split())


def debug_lines(result: Mapping[str, Any]) -> list[str]:
    message = result.get("msg", {key: value for key, value in result.items() if not key.startswith("_")})
    if isinstance(message, Mapping):
        return [f"{key}: {value}" for key, value in message.items()]
    return list(map(str, message)) if isinstance(message, list) else str(message).splitlines()
