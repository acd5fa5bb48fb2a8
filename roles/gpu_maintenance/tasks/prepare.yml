---
- name: Stop AMD's exporter, which would keep that driver loaded
  slicewise.gpu.dcgm_service:
    state: stopped
    units: "{{ amd_partition_services | default(['amd-metrics-exporter', 'gpuagent']) or [] }}"
  when: _gpu_step.plan.has_amd

- name: Store what every GPU has, since the tasks may take the driver away
  slicewise.gpu.gpu_maintenance:
    state: begun

- name: Run the site's tasks  # noqa: var-naming[no-role-prefix]
  ansible.builtin.include_role:
    name: slicewise.gpu.rollout
    tasks_from: site_tasks
  vars:
    _gpu_site_file: "{{ gpu_maintenance_tasks | trim }}"
