#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: container_runtime
short_description: Keep Docker and the CDI spec ready for the host's NVIDIA GPUs and slices
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Keeps C(/run/cdi/nvidia.yaml) equal to the live devices, and installs a unit that does so at boot.
  - Adds the C(nvidia) runtime to Docker's C(daemon.json), keeps every other key, and reloads or restarts Docker.
  - It installs no package. While the NVIDIA Container Toolkit is missing it returns RV(install_required), and only
    notes that a running Docker will need a restart. The role C(slicewise.gpu.container_runtime) does the install.
  - A host without NVIDIA GPUs is left alone.
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.shipped
  - slicewise.gpu.mig.changes
  - slicewise.gpu.run.exclude
options:
  docker:
    description: Configure Docker, if it is installed.
    type: bool
    default: true
  default_runtime:
    description: Make C(nvidia) Docker's default runtime. V(false) leaves the default as it is.
    type: bool
    default: false
  allow_restart:
    description: Restart Docker even though that stops running containers.
    type: bool
    default: false
  persist:
    description: Install C(slicewise-containers.service). V(false) removes it.
    type: bool
    default: true
  toolkit_version:
    description: The release of the toolkit that must be installed, such as V(1.18.0-1). Empty accepts any.
    type: str
    default: ""
  plan:
    description: Change nothing, and return a roll-out's plan, with C(status) and C(summary). It serves the roles.
    type: bool
    default: false
    version_added: 1.1.0
"""

EXAMPLES = r"""
- name: Set up the CDI spec, and leave Docker alone
  slicewise.gpu.container_runtime:
    docker: false
"""

RETURN = r"""
actions:
  description: What was done, or would be. With RV(install_required), what remains to be done.
  returned: success
  type: list
  elements: str
  sample: [reload Docker, write /run/cdi/nvidia.yaml]
devices:
  description: The C(selector) and C(uuid) of each slice and whole GPU.
  returned: success
  type: list
  elements: dict
engines:
  description: Which of C(docker) and C(podman) can run a container now.
  returned: success
  type: list
  elements: str
install_required:
  description: The toolkit is missing, or is not the release asked for.
  returned: success
  type: bool
restart_required:
  description: Docker needs a restart, which was put off because containers are running.
  returned: success
  type: bool
stops_containers:
  description: Docker was, or would be, restarted with containers running.
  returned: success
  type: bool
reason:
  description: The kind of failure, one of C(invalid), C(busy) and C(driver).
  returned: failure
  type: str
"""

from ..module_utils._ansible import SHIPPED, run_module
from ..module_utils._core.containers.runtime import converge, plan


def main() -> None:
    run_module(
        {
            "docker": {"type": "bool", "default": True},
            "default_runtime": {"type": "bool", "default": False},
            "allow_restart": {"type": "bool", "default": False},
            "persist": {"type": "bool", "default": True},
            "toolkit_version": {"type": "str", "default": ""},
            "plan": {"type": "bool", "default": False},
            **SHIPPED,
        },
        lambda module: plan(module.params) if module.params["plan"] else converge(module.params, module.check_mode),
    )


if __name__ == "__main__":
    main()
