---
- name: Store what every GPU has, since the tasks may take the driver away
  slicewise.gpu.gpu_maintenance:
    state: begun

- name: Run the site's tasks  # noqa: var-naming[no-role-prefix]
  ansible.builtin.include_role:
    name: slicewise.gpu.rollout
    tasks_from: site_tasks
  vars:
    _gpu_site_file: "{{ gpu_maintenance_tasks | trim }}"
