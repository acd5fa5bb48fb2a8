"""The action plugin of a step that runs on the controller alone."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from ansible import constants
from ansible.plugins.action import ActionBase

from ...module_utils._core.base.errors import GpuError, Invalid, failure
from ...module_utils._core.base.host import write_atomically
from .._inventory_file import resolved
from .._output.notice import CALLBACK, KEY, Notice, printable


class ControllerAction(ActionBase):
    """Runs as the user who started Ansible, whatever `become` says, and takes paths from the working directory."""

    _requires_connection = False

    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        try:
            return {**result, **self.work(task_vars or {})}
        except GpuError as error:
            return {**result, **failure(error)}

    def path(self, default: str) -> Path:
        return resolved(self._task.args.get("path"), default)

    def write(self, path: Path, text: str, even_in_check_mode: bool = False) -> None:
        try:
            if even_in_check_mode or not self._task.check_mode:
                write_atomically(path, text.encode("utf-8", errors="replace"))
        except OSError as error:
            raise Invalid(f"Cannot write {path} on the controller: {error.strerror}.") from None

    def tell(self, lines: Sequence[str]) -> dict[str, Any]:
        """Show a playbook's summary, and return the part of the result that holds it."""
        return self.announce(Notice(heading=lines, is_summary=True))

    def announce(self, notice: Notice) -> dict[str, Any]:
        lines = [line.text for line in notice.lines()]
        if has_progress_callback():
            return {"msg": lines, KEY: notice.as_dict()}
        # Printed from here, because another callback shows none of a result, or all of it.
        self._display.display("\n".join(map(printable, lines)))
        return {"msg": lines}

    @staticmethod
    def stats(**data: Any) -> dict[str, Any]:
        """The part of a result that publishes data, as set_stats does."""
        return {"ansible_stats": {"data": data, "per_host": False, "aggregate": False}}


def has_progress_callback() -> bool:
    return bool(constants.DEFAULT_STDOUT_CALLBACK == CALLBACK)
