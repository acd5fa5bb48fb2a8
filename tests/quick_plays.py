"""Runs the collection's real playbooks, roles, action plugins and modules for one host, without ansible-playbook.

A run takes a fraction of the time, and can be killed between any two tasks. Only the keywords and filters that these
task files use are here. The tests in playbooks/ run the same files under Ansible.
"""

import copy
import importlib
import json
import shutil
import tempfile
from collections import ChainMap
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import jinja2
import yaml
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.action import ActionBase
from ansible_collections.slicewise.gpu.plugins.module_utils._core.run.runs import new_id
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.questions import QUESTIONS
from ansible_collections.slicewise.gpu.plugins.plugin_utils._variables import Variables
from gpusim.twin import gate
from jinja2 import meta
from source_tree import PROJECT

NAME, OMIT = "node", object()
JINJA = jinja2.Environment(undefined=jinja2.ChainableUndefined)
JINJA.filters.update(
    bool=lambda value: str(value).lower() in ("true", "yes", "1"),
    expanduser=str,
    realpath=str,
    combine=lambda first, second: {**first, **second},
    dict2items=lambda mapping: [{"key": key, "value": value} for key, value in mapping.items()],
    flatten=lambda lists: [item for items in lists for item in (items if isinstance(items, list) else [items])],
)
JINJA.tests.update(
    {word: lambda result, word=word: bool(result.get(word)) for word in ("changed", "failed", "unreachable")},
    reachable=lambda result: not result.get("unreachable"),
    truthy=bool,
    any=any,
)


@lru_cache
def action_plugin(module):
    """The class that Ansible runs for one of the collection's modules."""
    routes = yaml.safe_load((PROJECT / "meta/runtime.yml").read_text())["plugin_routing"]["modules"]
    name = routes[module]["action_plugin"].rpartition(".")[2] if module in routes else module
    return importlib.import_module(f"ansible_collections.slicewise.gpu.plugins.action.{name}").ActionModule


class Killed(Exception):
    """The controller is gone."""


class Failed(Exception):
    pass


class EndOfPlay(Exception):
    pass


@lru_cache(maxsize=None)
def load(path):
    return yaml.safe_load(path.read_text()) if path.exists() else {}


@lru_cache(maxsize=None)
def compiled(text):
    is_expression = text.startswith("{{") and text.endswith("}}") and text.count("{{") == 1
    render = JINJA.compile_expression(text[2:-2], undefined_to_none=False) if is_expression else None
    return render or JINJA.from_string(text).render, meta.find_undeclared_variables(JINJA.parse(text))


def reboot(host):
    shutil.rmtree(host.root / "run/cdi", ignore_errors=True)
    gate.reboot(host)


class Templar:
    def __init__(self, variables):
        self.variables = variables

    def template(self, value):
        if isinstance(value, dict):
            items = ((self.template(key), self.template(item)) for key, item in value.items())
            return {key: item for key, item in items if item is not OMIT}
        if isinstance(value, list):
            return list(map(self.template, value))
        if not isinstance(value, str) or "{{" not in value:
            return value
        render, names = compiled(value.strip())
        given = {name: self.template(self.variables[name]) for name in names - {"hostvars"} if name in self.variables}
        hostvars = self.variables["hostvars"]
        return render(
            **given, hostvars=hostvars, omit=OMIT, query=self.query, lookup=lambda *terms: self.query(*terms)[0]
        )

    def query(self, _plugin, question, *subject):
        return QUESTIONS[question](Variables(self.variables, self), *subject)

    def holds(self, conditions):
        conditions = conditions if isinstance(conditions, list) else [conditions]
        return all(self.template(f"{{{{ {condition} }}}}") for condition in conditions)


class Run:
    """`after_module` is called after each module on the host and each reboot. It may raise Killed."""

    def __init__(self, host, server, inventory, after_module=lambda _result: None):
        self.host, self.server, self.after_module = host, server, after_module
        self.id, self.lines, self.is_failed, self.is_killed = new_id(), [], False, False
        self.inventory, self.facts, self.extra = copy.deepcopy(inventory), {}, {}
        self.controller = {"inventory_hostname": "localhost"}
        self.groups = {"all": [NAME]}
        self.commands = {}  # By its text, what stands for each `command` task of the site's.

    @property
    def succeeded(self):
        return not (self.is_failed or self.is_killed)

    @property
    def output(self):
        return "\n".join(self.lines)

    def play(self, plays, **extra):
        """Take a playbook's name, or plays."""
        self.extra = extra
        with ExitStack() as patches:
            patches.enter_context(mock.patch.object(ActionBase, "run", return_value={}))
            folder = patches.enter_context(tempfile.TemporaryDirectory())
            Path(folder, "slicewise-run").symlink_to(self.id)
            patches.enter_context(mock.patch("ansible.constants.DEFAULT_LOCAL_TMP", folder))
            try:
                self._plays(load(PROJECT / f"playbooks/{plays}.yml") if isinstance(plays, str) else plays, {})
            except Killed:
                self.is_killed = True
            except Failed as failure:
                self.is_failed = True
                self.lines.append(str(failure.args[0].get("msg")))
        return self

    def _plays(self, plays, inherited):
        for play in plays:
            scope = {"given": {**inherited, **play.get("vars", {})}, "defaults": {}, "role": None}
            if imported := play.get("ansible.builtin.import_playbook"):
                self._plays(load(PROJECT / "playbooks" / imported), scope["given"])
            elif self._templar(scope).template(play["hosts"]) not in ("!all", ["!all"]):
                with suppress(EndOfPlay):
                    self._tasks(play["tasks"], scope)

    def _templar(self, scope):
        names = {key: [NAME] for key in ("ansible_play_hosts_all", "ansible_play_hosts", "ansible_play_batch")}
        magic = {**names, "inventory_hostname": NAME, "ansible_check_mode": False, "ansible_play_role_names": []}
        own = ChainMap(self.extra, self.facts, self.inventory, magic)
        shared = {"hostvars": {NAME: own, "localhost": self.controller}, "groups": self.groups}
        return Templar(
            {**scope["defaults"], **self.inventory, **self.facts, **scope["given"], **self.extra, **magic, **shared}
        )

    def _tasks(self, tasks, outer, conditions=()):
        for task in tasks:
            scope = {**outer, "given": {**outer["given"], **task.get("vars", {})}}
            when = [
                *conditions,
                *(task["when"] if isinstance(task.get("when"), list) else filter(None, [task.get("when")])),
            ]
            if "block" in task:
                self._block(task, scope, when)
            elif imported := task.get("ansible.builtin.import_tasks"):
                self._tasks(load(scope["role"] / "tasks" / imported), scope, when)
            elif role := task.get("ansible.builtin.import_role"):
                try:
                    self._tasks(*self._role(self._templar(scope).template(role), scope), when)
                except Failed:
                    if not task.get("ignore_errors"):
                        raise
            else:
                self._task(task, scope, when)

    def _block(self, task, scope, when):
        try:
            try:
                self._tasks(task["block"], scope, when)
            except Failed as failure:
                if "rescue" not in task:
                    raise
                self.facts["ansible_failed_result"] = failure.args[0]
                self._tasks(task["rescue"], scope, when)
        except Failed:
            self._tasks(task.get("always", []), scope, when)
            raise
        self._tasks(task.get("always", []), scope, when)

    def _role(self, arguments, scope):
        role = PROJECT / "roles" / arguments["name"].rpartition(".")[2]
        defaults = {**load(role / "defaults/main.yml"), **scope["defaults"], **load(role / "vars/main.yml")}
        return load(role / f"tasks/{arguments.get('tasks_from', 'main')}.yml"), {
            **scope,
            "role": role,
            "defaults": defaults,
        }

    def _task(self, task, scope, when):
        action = next(key for key in task if "." in key)
        variable = task.get("loop_control", {}).get("loop_var", "item")
        is_looped = "loop" in task and self._templar(scope).holds(when[: len(when) - ("when" in task)])
        results = []
        for item in self._templar(scope).template(task["loop"]) if is_looped else [None]:
            inner = {**scope, "given": {**scope["given"], variable: item}} if is_looped else scope
            is_due = self._templar(inner).holds(when)
            results.append(self._act(action, task, inner) if is_due else {"skipped": True, "changed": False})
        result = {"results": results, "failed": any(one.get("failed") for one in results)} if is_looped else results[0]
        if "register" in task:
            self.facts[task["register"]] = result
        if "failed_when" in task and not result.get("skipped"):
            result["failed"] = self._templar(scope).holds(task["failed_when"])
        if result.get("failed") and not task.get("ignore_errors"):
            raise Failed(result)

    def _act(self, action, task, scope):
        templar, verb = self._templar(scope), action.rpartition(".")[2]
        arguments = templar.template(task[action]) or {}
        if action.startswith("slicewise."):
            return self._plugin(verb, arguments, templar, task.get("check_mode", False))
        if verb == "include_tasks" and isinstance(arguments, dict):
            given = {**scope["given"], **arguments["apply"]["vars"]}
            self._tasks(yaml.safe_load(Path(arguments["file"]).read_text()), {**scope, "given": given})
        elif verb == "command":
            self.commands[arguments]()
        elif verb == "include_tasks":
            self._tasks(load(scope["role"] / "tasks" / arguments), scope)
        elif verb == "include_role":
            self._tasks(*self._role(arguments, scope))
        elif verb == "set_fact":
            (self.controller if task.get("delegate_facts") else self.facts).update(arguments)
        elif verb == "reboot":
            reboot(self.host)
            self.after_module({"rebooted": True})
        elif verb == "meta":
            raise EndOfPlay
        else:
            assert verb == "fail", action
        return {"failed": True, **arguments} if verb == "fail" else {}

    def _plugin(self, name, arguments, templar, check):
        def execute(module_args, **_options):
            options = {**module_args, **({"shipped": module_args["shipped"]} if "shipped" in module_args else {})}
            options.get("shipped", {}).pop("pynvml", None)  # The server has it compiled.
            result = self.server.run(self.host, name, check=check, **json.loads(json.dumps(options)))
            assert "exception" not in result, result
            self.after_module(result)
            return result

        kind = action_plugin(name)
        plugin = object.__new__(kind)
        vars(plugin).update(
            _task=SimpleNamespace(args=arguments, async_val=0, check_mode=check, action=name),
            _templar=templar,
            _loader=DataLoader(),
            _display=SimpleNamespace(display=self.lines.append, warning=self.lines.append),
            _connection=mock.Mock(),
            _remove_tmp_path=lambda _path: None,
            _execute_module=execute,
        )
        return plugin.run(None, templar.variables)
