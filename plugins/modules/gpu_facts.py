#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_facts
short_description: Gather facts about GPUs and their slices
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Sets C(ansible_facts.gpus), with one entry for each physical GPU.
  - NVIDIA GPUs are read through NVML. AMD GPUs, from Vega on, are read from sysfs, which needs neither ROCm nor root.
    A host may have both, or neither.
  - A reading that is unavailable is null. What the driver refuses to list is null too, never empty.
  - A GPU or driver that cannot be read is reported in C(gpu_errors) and as a warning.
    The module fails only if that leaves no GPU at all. A host with neither GPUs nor a driver has an empty list.
  - A GPU that cannot even be identified, such as one that has fallen off the bus, is in RV(dead_gpus) instead.
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run.exclude
notes:
  - Only root can list the profiles, instances and processes of a GPU in MIG mode.
  - The requirements hold only for NVIDIA GPUs. The AMD facts have been read only from a simulated driver.
"""

EXAMPLES = r"""
- name: Gather GPU facts
  slicewise.gpu.gpu_facts:

- name: Show the UUIDs of the idle devices
  ansible.builtin.debug:
    msg: "{{ ansible_facts.gpus | map(attribute='devices') | flatten | rejectattr('busy') | map(attribute='uuid') }}"
"""

RETURN = r"""
dead_gpus:
  description:
    - The GPUs that their driver cannot identify, excluded or not. Each has its C(vendor), C(index), C(pci_address),
      C(uuid) and C(name), where the kernel still knows them, and C(error) and C(excluded).
  returned: success, and when no GPU can be read
  type: list
  elements: dict
  version_added: 1.3.0
last_change:
  description:
    - The newest change in the host's history, or null. It has the id of its C(run), its C(playbook), C(user) and
      C(controller), C(began) and C(ended) in seconds since the epoch, and its C(outcome), C(reason) and C(summary).
  returned: success, and when no GPU can be read
  type: dict
  version_added: 1.3.0
ansible_facts:
  description: The facts.
  returned: success
  type: dict
  contains:
    gpu_errors:
      description: What could not be read, each with its C(vendor) and C(message).
      type: list
      elements: dict
    gpus:
      description: The physical GPUs.
      type: list
      elements: dict
      contains:
        vendor: {description: Either V(nvidia) or V(amd)., type: str}
        index: {description: The position among the GPUs of that vendor., type: int}
        uuid: {description: The identifier of the GPU. Some AMD cards have none., type: str}
        name: {description: The product name., type: str}
        serial: {description: The serial number on the board's label., type: str, version_added: 1.3.0}
        excluded: {description: Whether O(exclude) names it., type: bool, version_added: 1.1.0}
        pci_address: {description: The address as sysfs spells it., type: str, sample: "0000:07:00.0"}
        pci_id: {description: The device id followed by the vendor id., type: str, sample: "0x20B210DE"}
        pci_subsystem_id: {description: The subsystem id in the same form., type: str}
        minor: {description: The minor number of the device node. For AMD the first render node., type: int}
        driver_version: {description: The version of the driver., type: str}
        cuda_version: {description: The newest CUDA release that the driver supports., type: str}
        vbios: {description: The version of the video BIOS., type: str}
        memory_total_mib: {description: All memory., type: int}
        memory_used_mib: {description: Memory in use., type: int}
        utilization_percent: {description: The load. Null under MIG., type: int}
        temperature_c: {description: The temperature of the chip. For AMD the edge or else the junction., type: int}
        power_w: {description: The power draw., type: float}
        power_limit_w: {description: The power cap in force., type: float}
        fan_percent: {description: The fan speed., type: int}
        performance_level: {description: The performance state., type: str}
        clocks: {description: C(graphics_mhz) and C(memory_mhz)., type: dict}
        numa_node: {description: The nearest NUMA node., type: int}
        cpu_affinity: {description: The nearest CPUs., type: list, elements: int}
        links:
          description:
            - C(pcie_generation), C(pcie_width), and the active C(nvlinks), each with its C(link),
              C(remote_type) and C(remote_pci_address).
          type: dict
        processes:
          description: The processes on the GPU, each with C(pid), C(name) and C(memory_mib).
          type: list
          elements: dict
        mig:
          description: The state of MIG.
          type: dict
          contains:
            supported: {description: Whether the GPU has MIG., type: bool}
            enabled: {description: The current mode., type: bool}
            pending: {description: The mode after the next reset., type: bool}
            vgpu: {description: Whether only the hypervisor can change its mode and GPU instances., type: bool}
            profiles:
              description:
                - GPU instance profiles, each with C(name), C(id), C(slices), C(memory_mib), C(sms), C(engines),
                  the counts C(free) and C(total), and the C(starts) and C(size) of its placements.
                - Null if the driver lists none while MIG is off.
              type: list
              elements: dict
            instances:
              description:
                - GPU instances, each with C(id), C(name), C(profile), C(profile_id), C(start), C(size), C(busy),
                  its C(compute_instances) and the C(compute_profiles) that it offers.
              type: list
              elements: dict
        settings:
          description:
            - C(persistence), C(power_limit_w), C(compute_mode) and C(ecc), as M(slicewise.gpu.gpu_settings) takes them,
              with C(ecc_pending), C(default_power_limit_w) and C(power_limit_range_w). What the card lacks is null.
            - Null for AMD GPUs.
          type: dict
          version_added: 1.2.0
        partition:
          description: The compute and memory modes.
          returned: for AMD GPUs
          type: dict
          contains:
            supported: {description: Whether this host can set the compute mode., type: bool}
            compute: {description: The compute mode. Null if the GPU has none., type: str, sample: CPX}
            memory: {description: The memory mode. Null if the GPU has none., type: str, sample: NPS1}
            available_compute: {description: The compute modes that this memory mode allows., type: list, elements: str}
            available_memory: {description: The memory modes that can be set by hand., type: list, elements: str}
            expected_devices: {description: How many devices the compute mode should give., type: int}
        devices:
          description: What a job can be given, which is the whole GPU or each of its slices or partitions.
          type: list
          elements: dict
          contains:
            uuid: {description: The identifier of the device. Null for AMD partitions that share one., type: str}
            name: {description: The name that the layout gave the slice. Null without one., type: str, sample: chat}
            profile:
              description: The profile of a slice, or the mode of an AMD partition in lower case. Null for a whole GPU.
              type: str
              sample: 1g.10gb
            render_node:
              description: The device file, which is what Docker takes in place of the selector.
              returned: for AMD GPUs
              type: str
              sample: /dev/dri/renderD128
            selector: {description: The name that Docker takes. It can shift with any change., type: str, sample: "0:1"}
            memory_mib: {description: The memory. Compute instances of one GPU instance share it., type: int}
            memory_used_mib:
              description: Memory in use. For an AMD partition, what its compute processes have allocated.
              type: int
              version_added: 1.3.0
            busy: {description: Whether it has a holder. Null if that cannot be told., type: bool}
            holders:
              description:
                - Who holds it. C(kind) is V(process), V(container), V(slurm_job), V(pod) or V(protect).
                - Each has an C(id), C(name) and C(user), and the times C(since) and C(until) in UTC. What is not known
                  is null. An entry without an C(id) stands for evidence that could not be read.
              type: list
              elements: dict
              version_added: 1.1.0
              sample:
                - kind: slurm_job
                  id: "4711"
                  name: train
                  user: ml
                  since: "2026-01-05T09:00:00Z"
                  until: "2026-01-05T21:00:00Z"
            gpu: {description: The index of its GPU., type: int}
            gpu_instance_id: {description: The id of its GPU instance., type: int}
            compute_instance_id: {description: The id of its compute instance., type: int}
"""

from ..module_utils._ansible import BUSY, SHIPPED, run_module
from ..module_utils._core.inventory.host import facts_result

ARGUMENTS = {**BUSY, **SHIPPED}


def main() -> None:
    run_module(ARGUMENTS, lambda module: facts_result(module.params))


if __name__ == "__main__":
    main()
