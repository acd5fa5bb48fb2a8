#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dcgm_metrics_info
short_description: Sample DCGM fields for each GPU and slice
version_added: 1.0.0
description:
  - Takes a bounded number of samples with C(dcgmi dmon), with DCGM 3 or 4. Every reading is a number or null.
  - Two samples are taken first and dropped, because profiling fields start out blank.
  - A slice repeats the fields that only its GPU has, such as power. Do not add those up over slices.
author: The slicewise.gpu contributors (!UNKNOWN)
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run.exclude
options:
  fields:
    description:
      - Up to 64 numeric fields, as a list or as text.
      - Each is an id (V(1001)), a name from C(dcgmi dmon -l) (V(gr_engine_active) or V(GRACT)), or for the common
        fields the exporter's name (V(DCGM_FI_PROF_GR_ENGINE_ACTIVE)).
    type: raw
    default: [1001, 1004, 1005]
  samples:
    description: How many samples to take, up to 1000.
    type: int
    default: 5
  interval:
    description: Seconds between samples, from 0.1. The whole run may take up to an hour.
    type: float
    default: 1
  gpus:
    description: The GPUs to sample, with their slices. V(all), or indexes, UUIDs and PCI addresses.
    type: raw
    default: all
"""

EXAMPLES = r"""
- name: Sample load and memory for a minute
  slicewise.gpu.dcgm_metrics_info:
    fields: [gr_engine_active, fb_used]
    samples: 12
    interval: 5
  register: load
"""

RETURN = r"""
fields:
  description: The fields that were sampled, in order.
  returned: success
  type: list
  elements: dict
  sample: [{id: 1001, name: gr_engine_active}]
samples:
  description:
    - One entry for each sample and each GPU or slice. C(slice) is the selector, and null for a GPU.
    - C(time) is UTC by the host's clock, counted back from the last sample.
  returned: success
  type: list
  elements: dict
  sample:
    - time: "2026-03-02T09:30:00.120Z"
      gpu: 1
      slice: "1:0"
      profile: 1g.10gb
      uuid: MIG-5c89852c-d268-c3f3-1b07-005d5ae1dc3f
      readings: {gr_engine_active: 0.495}
"""


from ..module_utils._ansible import SHIPPED, run_module
from ..module_utils._core.dcgm.metrics import sample

ARGUMENTS = {
    "fields": {"type": "raw", "default": [1001, 1004, 1005]},
    "samples": {"type": "int", "default": 5},
    "interval": {"type": "float", "default": 1},
    "gpus": {"type": "raw", "default": "all"},
    **SHIPPED,
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: sample(module.params))


if __name__ == "__main__":
    main()
