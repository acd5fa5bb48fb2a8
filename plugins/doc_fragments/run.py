# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  run:
    description:
      - Filled in by the module's action plugin, so that the host's history names the run, and two runs never change
        a host at once. Do not set it.
    type: dict
"""

    EXCLUDE = r"""
options:
  exclude:
    description:
      - GPUs that are out of service, as indexes, UUIDs or PCI addresses. They are never changed, and it is no error if
        one cannot be read or is gone.
      - The default is the variable C(gpu_exclude).
    type: raw
    version_added: 1.1.0
"""

    WRITES = r"""
options:
  change_timeout:
    description:
      - Seconds after which a driver that does not answer fails the task. Waiting for jobs does not count.
      - Where the variable C(gpu_change_timeout) is set, that is the default.
    type: int
    default: 900
    version_added: 1.1.0
notes:
  - SIGTERM, SIGHUP and Ctrl-C do not cut a change short. It is finished, and the services that
    M(slicewise.gpu.dcgm_service) has stopped are started again.
"""
