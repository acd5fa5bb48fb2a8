# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any, Mapping

from ..module_utils._core.base.hostlists import compress, in_order
from ..plugin_utils._actions.controller import ControllerAction
from ..plugin_utils._adoption.clusters import clusters
from ..plugin_utils._adoption.earlier import read_earlier
from ..plugin_utils._adoption.fleet import Fleet, combine, in_words
from ..plugin_utils._adoption.update import update
from ..plugin_utils._inventory_file import refuse_to_overwrite, replace_file

_MOST_LINES = 50


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset({"path", "step"})

    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        path, hostvars = self.path(default="gpu-adopted.yml"), variables["hostvars"]
        refuse_to_overwrite(path, variables["ansible_inventory_sources"], "adopt")
        earlier = read_earlier(path, variables, self._loader)
        readings = {host: _reading(hostvars[host]) for host in variables["ansible_play_hosts_all"]}
        found = clusters(readings, variables["groups"]["all"])
        if self._task.args["step"] == "find_clusters":
            return {
                "controllers": {name: cluster.controller for name, cluster in found.items() if cluster.controller},
                "folder": next((cluster.folder for cluster in found.values()), ""),
            }
        fleet = combine(readings, found, hostvars, {*earlier.kept.groups, *earlier.open.groups})
        text, groups = update(fleet, earlier, readings, variables["groups"])
        backup = None if self._task.check_mode else replace_file(path, text)
        lines = [f"Hosts adopted: {len(fleet.variables)}. Groups: {len(groups)}."]
        if kept := earlier.kept_hosts():
            lines.append(f"Left as the file has them, since it may have been edited: {compress(in_order(kept))}.")
        lines += [f"The earlier text is in {backup}."] if backup else []
        lines += self._summary(fleet, path)
        told = {"obstacles": in_words(fleet.obstacles), "notes": in_words(fleet.notes)}
        return {**self.tell(lines), **told, **self.stats(gpu_adopted={"groups": groups, **told})}

    def _summary(self, fleet: Fleet, path: Path) -> list[str]:
        lines: list[str] = []
        for title, texts in (("In the way", fleet.obstacles), ("Notes", fleet.notes)):
            told = in_words(texts)
            lines += [f"{title}:", *(f"  {line}" for line in told[:_MOST_LINES])] if told else []
            lines += [f"  and {len(told) - _MOST_LINES} more, at the top of the file"] if told[_MOST_LINES:] else []
        if self._task.check_mode:
            return [*lines, f"Check mode: {path} was not written."]
        if fleet.obstacles:
            return [*lines, f"Wrote {path}. Clear what is in the way, and run adopt again."]
        command = f"ansible-playbook slicewise.gpu.apply -i INVENTORY -i {shlex.quote(str(path))}"
        return [*lines, f"Review {path}, then run:", f"  {command}"]


def _reading(host: Mapping[str, Any]) -> Mapping[str, Any]:
    again = host.get("_fleet_found_again") or {}
    return again if "variables" in again else host.get("_fleet_found") or {}
