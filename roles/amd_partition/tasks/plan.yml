---
- name: Plan the AMD compute modes  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.amd_plan:
    # Not `default`, which would also pass over a layout that refers to a misspelt variable.
    layout: >-
      {{ _amd_partition_way_back | default(amd_partition_layout)
         if query('ansible.builtin.varnames', '^(amd_partition_layout|_amd_partition_way_back)$') else omit }}
    persist: "{{ amd_partition_persist }}"
    teardown: "{{ _amd_partition_teardown | default(false) }}"
    protect: "{{ amd_partition_protect }}"
    services: "{{ amd_partition_services }}"
  register: _gpu_plan_amd
  failed_when: _gpu_plan_amd.status | default('invalid') in _amd_partition_refused | default([])
