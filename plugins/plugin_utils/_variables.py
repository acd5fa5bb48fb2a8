"""A host's variables as a task sees them, wherever they were set."""

from __future__ import annotations

import copy
from typing import Any, Iterator, Mapping

from ansible.errors import AnsibleError

from ..module_utils._core.base.errors import Invalid
from ..module_utils._core.base.values import DEFAULT_CHANGE_TIMEOUT, MAX_SECONDS, number


class Variables(Mapping[str, Any]):
    """Evaluates a variable when it is read. Jinja's `default` would take a misspelt reference for no value."""

    def __init__(self, task_vars: Mapping[str, Any], templar: Any = None) -> None:
        """Another host's `hostvars` need no templar, since Ansible evaluates them as they are read."""
        self.as_given = task_vars  # For results and `hostvars`, in which there is nothing to evaluate.
        self._templar = templar

    def __getitem__(self, name: str) -> Any:
        try:
            value = self.as_given[name]
            # A list or mapping evaluates its items only as they are read.
            return copy.deepcopy(value) if self._templar is None else self._templar.template(value)
        except AnsibleError as error:
            raise Invalid(f"`{name}` cannot be evaluated: {error}") from None

    def __contains__(self, name: object) -> bool:
        return name in self.as_given

    def __iter__(self) -> Iterator[str]:
        return iter(self.as_given)

    def __len__(self) -> int:
        return len(self.as_given)

    def text(self, name: str) -> str:
        """Blank for a variable that is unset or null."""
        return str(self.get(name) or "").strip()


def change_timeout(variables: Variables) -> int:
    return number(variables, "gpu_change_timeout", DEFAULT_CHANGE_TIMEOUT, MAX_SECONDS)


def check_precedence(variables: Variables) -> None:
    """Refuse a task's host if the adopted file hides what the operator wrote."""
    task_vars = variables.as_given
    if "hostvars" in task_vars and any(name.startswith("gpu_adopted") for name in task_vars.get("group_names", ())):
        from ._adoption.precedence import refuse_hidden_variables  # Only adopted hosts pay for the import.

        refuse_hidden_variables(task_vars)


def parameters_in_play(task: Any, role: str) -> dict[str, Any]:
    """What the play gives to a role that it lists, which Ansible shows to that role alone. Extra vars win over it."""
    listed = (one for one in task.get_play().get_roles() if one.get_name(include_role_fqcn=False).endswith(role))
    given = next(({**one.vars, **one.get_role_params()} for one in listed), {})
    return {name: value for name, value in given.items() if name not in task.get_variable_manager().extra_vars}
