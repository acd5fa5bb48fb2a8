---
- name: Plan the AMD compute modes  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.amd_plan:
    # Not `default`, which would also pass over a layout that refers to a misspelt variable.
    layout: >-
      {{ amd_partition_override if amd_partition_override | string | trim
         else amd_partition_layout if query('ansible.builtin.varnames', '^amd_partition_layout$') else omit }}
    persist: "{{ amd_partition_persist }}"
    teardown: "{{ _gpu_step.layouts == 'whole' }}"
    protect: "{{ amd_partition_protect }}"
    services: "{{ amd_partition_services }}"
  register: _gpu_plan_amd
