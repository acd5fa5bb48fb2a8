# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping

from ..module_utils._core.base.errors import GpuError, failure
from ..plugin_utils._actions.controller import ControllerAction
from ..plugin_utils._output.plan_file import plan_path, plan_text
from ..plugin_utils._rollout.summary import Summary
from ..plugin_utils._rollout.summary_text import planned_hosts, summary_notice
from ..plugin_utils._variables import Variables


class ActionModule(ControllerAction):
    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        given = Variables(variables, self._templar)
        summary = Summary(given)
        notice = summary_notice(summary)
        try:
            written = self._write_plan(summary, given) if summary.plans else []
        except GpuError as error:
            return {**self.announce(notice), **failure(error)}
        notice = replace(notice, footer=[*notice.footer, *written])
        return {**self.announce(notice), **self.stats(**summary.published())}

    def _write_plan(self, summary: Summary, variables: Variables) -> list[str]:
        path = plan_path(variables)
        if path is None:
            return []
        self.write(path, plan_text(path, planned_hosts(summary), summary.decision["notes"]))
        return [f"Check mode: {path} was not written." if self._task.check_mode else f"The plan is in {path}"]
