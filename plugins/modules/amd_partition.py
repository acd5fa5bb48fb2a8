#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: amd_partition
short_description: Set the compute mode of AMD Instinct GPUs
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Splits MI300-class GPUs into equal partitions, or makes them whole again.
  - Every GPU is validated first, also against its memory mode. A GPU that has its mode is not touched.
  - A switch needs the whole host idle. Any process on any AMD GPU, and any running container that was given a GPU
    that must change, fails the task with their names. No process is ever killed.
  - Each switch is confirmed by counting devices. After a failure every GPU is put back in the mode that it had.
  - The memory (NPS) mode is never changed. The driver forgets the compute mode at boot; the
    C(slicewise.gpu.amd_partition) role restores it.
options:
  gpus:
    description:
      - V(all), or indexes, UUIDs and PCI addresses, as a list or as text such as V(0,2) and V(0-3).
      - An index counts physical AMD GPUs in PCI order, so it does not shift with the mode.
      - Put PCI addresses in quotes, or YAML reads them as numbers.
      - V(all) passes over GPUs that cannot be partitioned.
    type: raw
    default: all
  compute:
    description:
      - V(SPX) is a whole GPU. V(DPX), V(TPX) and V(QPX) are two, three and four partitions, and V(CPX) is one for
        each compute die. Any letter case.
    type: str
  layout:
    description:
      - Several modes in one call, in place of O(gpus) and O(compute).
      - A list of entries with C(compute), C(gpus), and C(optional) for named GPUs that may be absent. The last entry
        that matches a GPU decides, and unmatched GPUs are left alone. One entry or a bare mode is taken too,
        and so is YAML text.
    type: raw
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.amd
  - slicewise.gpu.mig.changes
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
  - slicewise.gpu.run.writes
notes:
  - This module has run only against a simulated driver, never on AMD hardware.
"""

EXAMPLES = r"""
- name: Split every GPU into one partition for each compute die
  slicewise.gpu.amd_partition:
    compute: CPX

- name: Keep the first four whole and halve the rest
  slicewise.gpu.amd_partition:
    layout:
      - compute: DPX
      - gpus: 0-3
        compute: SPX
"""

RETURN = r"""
actions:
  description: The switches that were made, or would be. After a failure, those that could not be undone.
  returned: success, and after a failed switch
  type: list
  elements: dict
  sample: [{gpu: 0, pci_address: "0000:1b:00.0", before: SPX, after: CPX}]
devices:
  description:
    - The AMD devices of the host afterwards, as in M(slicewise.gpu.gpu_facts).
    - Check mode cannot know the UUIDs of new partitions.
  returned: success
  type: list
  elements: dict
previous_layout:
  description: The modes before the call, valid as O(layout). Empty if no GPU can be partitioned.
  returned: success
  type: list
  elements: dict
provisional:
  description: In check mode, whether the driver may yet refuse a mode or give too few devices.
  returned: success
  type: bool
holders:
  description: Who is in the way, each in words.
  returned: when busy
  type: list
  elements: str
reached_layout:
  description: The modes that the GPUs have now. Those that were switched before the job came stay switched.
  returned: when a job arrived during the change
  version_added: 1.1.0
  type: list
  elements: dict
undone:
  description: Whether every GPU was put back as it was found.
  returned: after a failed switch
  type: bool
left:
  description: What could not be put back.
  returned: after a failed switch
  type: list
  elements: str
reason:
  description: The kind of failure.
  returned: failure
  type: str
  choices: [invalid, busy, driver]
"""

from ..module_utils._ansible import BUSY, EXCLUDE, WRITES, run_module
from ..module_utils._core.amd.converge import partition

ARGUMENTS = {
    **BUSY,
    **EXCLUDE,
    **WRITES,
    "gpus": {"type": "raw", "default": "all"},
    "compute": {"type": "str"},
    "layout": {"type": "raw"},
}


def main() -> None:
    run_module(
        ARGUMENTS,
        lambda module: partition(module.params, module.check_mode),
        mutually_exclusive=[("layout", "gpus"), ("layout", "compute")],
    )


if __name__ == "__main__":
    main()
