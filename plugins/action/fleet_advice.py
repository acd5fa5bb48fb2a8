# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping

from ..module_utils._core.base.errors import Invalid
from ..plugin_utils._actions.controller import ControllerAction
from ..plugin_utils._advice.advice import advise
from ..plugin_utils._advice.document import advice_dict
from ..plugin_utils._advice.evidence import Evidence, gather
from ..plugin_utils._advice.fleet import Host
from ..plugin_utils._advice.layouts import layouts_text
from ..plugin_utils._advice.page import page_text
from ..plugin_utils._advice.site_hosts import site_host
from ..plugin_utils._advice.sources import choose_sources
from ..plugin_utils._advice.summary import document, notes_of, summary_lines
from ..plugin_utils._advice.wording import answer_lines
from ..plugin_utils._capacity.review import absence
from ..plugin_utils._fleet_reading import read_fleet
from ..plugin_utils._inventory_file import refuse_to_overwrite, replace_file
from ..plugin_utils._variables import Variables


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset({"step", "path"})

    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        folder = self.path(default="gpu-advice")
        refuse_to_overwrite(folder / "layouts.yml", variables["ansible_inventory_sources"], "advise", "gpu_advise_dir")
        readings = read_fleet(variables)
        absent = [found for found in readings if found.status in ("unreachable", "broken")]
        hosts = [
            site_host(found, Variables(variables["hostvars"][found.host]))
            for found in readings
            if found.gpus and found not in absent
        ]
        if not hosts:
            raise Invalid(" ".join(["No host of this run has a GPU that could be read.", *absence(absent)]))
        sources = choose_sources(Variables(variables, self._templar), hosts)
        if self._task.args.get("step") == "sources":
            return sources.for_tasks()
        slurm = variables["_fleet_slurm"]
        if sources.slurm and slurm.get("unreachable"):
            sources = replace(sources, slurm={**sources.slurm, "host": sources.slurm["node"]})
            slurm = variables["_fleet_slurm_on_node"]
        evidence = gather(sources, hosts, slurm, variables["_fleet_monitoring"], [found.host for found in absent])
        return self._advise(replace(evidence, notes=[*absence(absent), *evidence.notes]), folder)

    def _advise(self, evidence: Evidence, folder: Path) -> dict[str, Any]:
        history = evidence.history if evidence.has_jobs else None
        hosts = {
            host.name: Host(host.gpus, host.scheduler, host.cpus, host.memory_mib, host.renames, host.on_demand)
            for host in evidence.hosts
        }
        advice = advise(history, hosts) if history else None
        lines, notes = summary_lines(evidence, answer_lines(advice) if advice else ()), notes_of(evidence)
        data = document(evidence, advice_dict(advice) if advice else None, lines)
        self.write(folder / "advice.json", json.dumps(data, indent=1) + "\n")
        self.write(folder / "index.html", page_text(advice, evidence.usage, history, notes))
        if not self._task.check_mode:
            replace_file(folder / "layouts.yml", layouts_text(advice))
        outcome = "Check mode: nothing was written to" if self._task.check_mode else "The advice is in"
        shown = [*lines, *notes, f"{outcome} {folder / 'index.html'}"]
        return {
            **self.tell(shown),
            **self.stats(gpu_advice={"summary": lines, "layouts": advice.layouts if advice else {}}),
        }
