---
- name: Stop AMD's exporter, which would keep that driver loaded
  ansible.builtin.import_role:
    name: slicewise.gpu.rollout
    tasks_from: stop_amd_exporter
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
