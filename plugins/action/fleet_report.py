# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any, Mapping

from ..plugin_utils._actions.controller import ControllerAction
from ..plugin_utils._fleet_reading import read_fleet
from ..plugin_utils._report.data import fleet_report
from ..plugin_utils._report.files import PAGE, headline, report_files


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset({"path"})

    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        folder = self.path(default="gpu-report")
        report = fleet_report(read_fleet(variables), datetime.now(timezone.utc))
        for name, text in report_files(report).items():
            self.write(folder / name, text)
        outcome = "Check mode: nothing was written to" if self._task.check_mode else "The report is in"
        lines = [headline(report["totals"]), f"{outcome} {folder / PAGE}"]
        return {**self.tell(lines), **self.stats(gpu_report=report["totals"])}
