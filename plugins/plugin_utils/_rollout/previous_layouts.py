"""The layouts from before an earlier run, as it published them or as the hosts remember them."""

from __future__ import annotations

from typing import Any, Collection, Mapping

import yaml

from ...module_utils._core.base.errors import Invalid, refuse
from ...module_utils._core.base.values import clean, shown, some
from .registry import BY_NAME, PARTICIPANTS

ARTIFACT = "gpu_previous_layouts"
LAST = "last"
MOST_LETTERS = 50_000_000  # 10,000 hosts of eight GPUs, with seven slices each, have about 40 million.

_VARIABLES = [participant.override for participant in PARTICIPANTS if participant.override]


def as_variables(layouts: Mapping[str, Any]) -> dict[str, Any]:
    """From each state's entries to the variables that take them."""
    return {str(BY_NAME[name].override): entries for name, entries in layouts.items()}


def from_history(run: str, answers: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Each host has answered for the run, or for its own last one."""
    unread = {name: " ".join(str(one.get("msg")).split()) for name, one in answers.items() if "run" not in one}
    if unread and run == LAST:
        raise Invalid(
            f"The last run cannot be told, since {some(list(unread), 5)} cannot be read: {next(iter(unread.values()))} "
            "Give the run's id, or leave those hosts out."
        )
    taking_part = {name: answer for name, answer in answers.items() if answer.get("run")}
    if not taking_part and not unread:
        recent = sorted({one for answer in answers.values() for one in answer["recent"]}, reverse=True)
        hint = f"Their newest runs: {some(recent, 3)}." if recent else "They have no history."
        raise Invalid(f"None of these hosts remembers the run {shown(run)}. {hint}")
    if run == LAST:
        run = max((answer["began"], answer["run"]) for answer in taking_part.values())[1]
    own = {name: answer for name, answer in taking_part.items() if answer["run"] == run}
    refusals = {name: " ".join(answer["refusals"]) for name, answer in own.items() if answer["refusals"]}
    refusals.update({name: f"Its history cannot be read: {cause}" for name, cause in unread.items()})
    layouts = {name: as_variables(answers[name].get("way_back", {})) for name in (*own, *unread)}
    more = {key: {name: answer[key] for name, answer in own.items()} for key in ("unstored", "dead")}
    return {"run": run, "layouts": layouts, "refusals": refusals, **more}


def previous_layouts(given: Any, inventory: Collection[str]) -> dict[str, Any]:
    """Take all of a job's artifacts or only that one, as data or as the text that AWX shows."""
    content = _parsed(given) if isinstance(given, str) else given
    layouts = content.get(ARTIFACT, content) if isinstance(content, Mapping) else content
    if not isinstance(layouts, Mapping) or not layouts:
        raise Invalid(
            f"`{ARTIFACT}` names no host, so there is nothing to go back to. Give what apply published, or name the "
            "run in `gpu_rollback_run`."
        )
    layouts = {host: _renamed(variables) for host, variables in layouts.items()}
    refuse(problem for host, variables in layouts.items() if (problem := _problem(str(host), variables, inventory)))
    return {str(host): dict(variables) for host, variables in layouts.items()}


def _renamed(variables: Any) -> Any:
    """Up to release 1.2.0, a run published AMD's modes under the variable of the inventory."""
    names = {"amd_partition_layout": "amd_partition_override"}
    return {names.get(key, key): one for key, one in variables.items()} if isinstance(variables, Mapping) else variables


def _parsed(text: str) -> Any:
    if len(text) > MOST_LETTERS:
        raise Invalid(f"`{ARTIFACT}` has {len(text)} letters; the limit is {MOST_LETTERS}.")
    try:
        return yaml.safe_load(clean(text.expandtabs()) if text.lstrip("\ufeff \t\r\n").startswith("{") else text)
    except (yaml.YAMLError, RecursionError) as error:
        raise Invalid(f"`{ARTIFACT}` is neither YAML nor JSON: {error}") from None


def _problem(host: str, variables: Any, inventory: Collection[str]) -> str | None:
    """Only layouts are taken. Any other variable could change how the host is reached."""
    if host not in inventory:
        return f"`{ARTIFACT}` names {shown(host)}, which is not in the inventory."
    if not isinstance(variables, Mapping) or not variables or not set(variables).issubset(_VARIABLES):
        return f"`{ARTIFACT}` may give {host} only {', '.join(_VARIABLES)}, not {shown(variables)}."
    return None
