#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mig_layout
short_description: Give a host's GPUs a MIG layout, with the least disruption
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Sets the mode and the instances of all GPUs of a host in one call.
  - The whole host is planned before the first write. The plan destroys the fewest GPU instances,
    then the fewest compute instances, and works around busy ones.
  - If a step fails, or a mode stays pending until a reboot, the GPUs are put back as they were found.
  - A write that is refused as in use is tried again for some seconds. If that lasts, only its GPU goes back, as busy.
options:
  layout:
    description:
      - V(all-disabled), V(all-enabled), V(all-balanced) or V(all-<profile>), as mig-parted means them.
      - "Or counts for every GPU that has MIG, such as C({3g: 1, 1g: 4}). One count may be V(max)."
      - Or a list of entries, of which the last that matches a GPU decides. Unmatched GPUs are left alone.
      - An entry selects with C(gpus), C(model) (a glob), C(pci_id) and C(optional). It asks with C(mig) or
        C(instances), which is one of the forms above or a list of C(profile), C(count), C(start), C(compute)
        and C(name).
      - An empty layout is an error. C(docs/layouts.md) in the collection has the whole language.
    type: raw
    required: true
  on_busy:
    description:
      - What to do when the layout cannot be reached without disturbing a busy device.
      - V(fail) changes nothing, V(wait) plans again until O(timeout), and V(skip) changes the other GPUs.
      - In check mode V(wait) shows the plan for when the jobs have ended, as provisional.
    type: str
    choices: [fail, wait, skip]
    default: fail
  timeout:
    description: Seconds to wait with O(on_busy=wait).
    type: int
    default: 600
  persist:
    description: Whether to store the result for the next boot, as M(slicewise.gpu.mig_boot) does.
    type: bool
    default: false
    version_added: 1.4.0
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig
  - slicewise.gpu.mig.changes
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
  - slicewise.gpu.run.writes
notes:
  - The module stops no service and does not restore the slices at boot. The C(slicewise.gpu.mig) role does both.
"""

EXAMPLES = r"""
- name: One 3g slice on every GPU, and 1g slices in the rest
  slicewise.gpu.mig_layout:
    layout: {3g: 1, 1g: max}

- name: Different layouts on one host, waiting up to an hour for jobs
  slicewise.gpu.mig_layout:
    layout:
      - instances: all-balanced
      - gpus: [6]
        instances:
          - {profile: 4g.40gb, start: 0, compute: [2c, 2c]}
          - {profile: 1g, count: 3}
      - gpus: [7]
        mig: false
    on_busy: wait
    timeout: 3600
"""

RETURN = r"""
previous_layout:
  description: The layout of the host as it was found, with positions. Valid as O(layout).
  returned: success, and when a failure has left changes
  type: list
  elements: dict
skipped_gpus:
  description: Indexes of the busy GPUs that O(on_busy=skip) left short of the layout.
  returned: success
  type: list
  elements: int
busy_gpus:
  description: Indexes of the GPUs on which something busy is in the way.
  returned: when it failed as busy, also if a job arrived after other GPUs were finished
  type: list
  elements: int
reboot_required:
  description: Whether the module failed because a mode needs a reboot. The request has been cancelled.
  returned: success, and when a mode stayed pending
  type: bool
reboot_gpus:
  description: Indexes of the GPUs whose mode needs the reboot.
  returned: when a mode stayed pending
  type: list
  elements: int
actions:
  description:
    - The driver writes that were made, or would be, GPU by GPU.
    - For a compute instance, C(start) is the position of its GPU instance.
  returned: success, and when a change was attempted
  type: list
  elements: dict
  sample: [{action: create_gpu_instance, gpu: 0, profile: 3g.40gb, start: 4}]
devices:
  description:
    - Every device of the host afterwards, as in M(slicewise.gpu.gpu_facts).
    - In check mode, what only the driver can assign is null.
  returned: success
  type: list
  elements: dict
provisional:
  description: Whether check mode had to assume something that the driver confirms only during the change.
  returned: success
  type: bool
reason:
  description: Why the module failed.
  returned: failure
  type: str
  choices: [invalid, busy, reboot_required, driver]
left:
  description: The steps that would still be needed to put the host back. Empty if undoing worked.
  returned: when a change was attempted and failed
  type: list
  elements: str
"""

from ..module_utils._ansible import BUSY, SHIPPED, WRITES, run_module
from ..module_utils._core.mig.persist import apply_and_persist

ARGUMENTS = {
    **BUSY,
    **SHIPPED,
    **WRITES,
    "layout": {"type": "raw", "required": True},
    "on_busy": {"type": "str", "choices": ["fail", "wait", "skip"], "default": "fail"},
    "timeout": {"type": "int", "default": 600},
    "persist": {"type": "bool", "default": False},
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: apply_and_persist(module.params, module.check_mode))


if __name__ == "__main__":
    main()
