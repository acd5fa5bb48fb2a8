# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ansible import constants

from ..plugin_utils._actions.controller import ControllerAction
from ..plugin_utils._kubernetes.api import Api
from ..plugin_utils._kubernetes.pending import read_queue
from ..plugin_utils._kubernetes.settings import Settings
from ..plugin_utils._variables import Variables


class ActionModule(ControllerAction):
    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        return read_queue(Api(Settings.read(Variables(variables, self._templar)), constants.DEFAULT_LOCAL_TMP))
