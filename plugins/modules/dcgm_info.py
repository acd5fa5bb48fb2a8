#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dcgm_info
short_description: Report DCGM's entities, groups, profiling fields and health
version_added: 1.0.0
description:
  - Reads what the DCGM host engine knows, with DCGM 3 or 4, and on request runs its diagnostics.
  - A host engine that is stopped, or output in an unknown form, is an error. Bad health is a result, not an error.
author: The slicewise.gpu contributors (!UNKNOWN)
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run.exclude
options:
  diagnostics:
    description:
      - Run C(dcgmi diag) at this level, from V(1) (seconds) to V(4) (hours; use C(async)).
      - They are skipped, with the reason, on a host with MIG on, in check mode, and from level 2 on if a selected GPU
        is busy.
    type: int
  gpus:
    description: The GPUs to run diagnostics on. V(all), or indexes, UUIDs and PCI addresses, as a list or as text.
    type: raw
    default: all
"""

EXAMPLES = r"""
- name: Run the quick diagnostics
  slicewise.gpu.dcgm_info:
    diagnostics: 1
  register: dcgm
  failed_when: dcgm is failed or dcgm.diagnostics.status == 'fail'
"""

RETURN = r"""
version:
  description: The version of C(dcgmi).
  returned: success
  type: str
  sample: 4.6.0
entities:
  description:
    - Each GPU, GPU instance and compute instance. C(entity) is DCGM's name for it, which a repartition changes.
    - C(selector) and C(uuid) are those of the device, and null for a GPU instance that is empty or split.
  returned: success
  type: list
  elements: dict
  sample:
    - entity: GPU_I 7
      gpu: 1
      gpu_instance_id: 13
      compute_instance_id: null
      selector: "1:0"
      uuid: MIG-5c89852c-d268-c3f3-1b07-005d5ae1dc3f
      profile: 1g.10gb
groups:
  description: Every group, DCGM's own included.
  returned: success
  type: list
  elements: dict
  sample: [{id: 2, name: notebooks, entities: [GPU_I 7, GPU_I 8]}]
profiling_fields:
  description: The profiling fields, each with the GPUs that offer it. Empty if none does.
  returned: success
  type: list
  elements: dict
  sample: [{id: 1001, name: gr_engine_active, gpus: [0, 1]}]
health:
  description: What the health watches have seen.
  returned: success
  type: dict
  contains:
    status:
      description: V(healthy), V(warning), V(failure), or V(unwatched) until the role C(dcgm) has set the watches.
      type: str
    incidents:
      description: Each has C(entity), C(system), C(status) and C(message).
      type: list
      elements: dict
diagnostics:
  description: The outcome of the diagnostics.
  returned: when O(diagnostics) is given
  type: dict
  contains:
    status:
      description: V(pass), V(warn), V(fail) or V(skipped). A test that passes with a message gives V(warn).
      type: str
    reason:
      description: Why they were skipped, or why the status is worse than any test shows. Otherwise null.
      type: str
    tests:
      description: Each has C(name), C(entity) (null for the whole host), C(status) and C(messages).
      type: list
      elements: dict
"""


from ..module_utils._ansible import SHIPPED, run_module
from ..module_utils._core.dcgm.info import describe

ARGUMENTS = {"diagnostics": {"type": "int"}, "gpus": {"type": "raw", "default": "all"}, **SHIPPED}


def main() -> None:
    run_module(ARGUMENTS, lambda module: describe(module.params, module.check_mode))


if __name__ == "__main__":
    main()
