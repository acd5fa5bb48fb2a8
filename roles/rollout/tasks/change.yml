---
- name: Partition, and tell the consumers even after a failure, since undoing may give new UUIDs
  block:
    - name: Partition the NVIDIA GPUs
      ansible.builtin.include_role:
        name: "slicewise.gpu.{{ 'mig_teardown' if _rollout_teardown else 'mig' }}"
      when: _gpu_plan_mig.status != 'converged'

    - name: Partition the AMD GPUs
      ansible.builtin.include_role:
        name: slicewise.gpu.amd_partition
      when: _rollout_switches.amd_partition and _gpu_plan_amd.status != 'converged'
  always:
    - name: Wire the devices into containers
      ansible.builtin.include_role:
        name: slicewise.gpu.container_runtime
      when: _rollout_switches.container_runtime

    - name: Refresh DCGM and its exporter
      ansible.builtin.include_role:
        name: slicewise.gpu.dcgm
        tasks_from: refresh
      when: _gpu_outcome.disruptive or _rollout_switches.dcgm
