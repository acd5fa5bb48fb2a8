---
- name: Read every host
  ansible.builtin.import_tasks: read.yml

- name: Plan the fleet's capacity  # noqa: run-once[task]
  slicewise.gpu.capacity_plan:
    path: "{{ gpu_capacity_file }}"
  run_once: true
  register: _fleet_capacity

- name: Fail if the demand cannot be met  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "{{ _fleet_capacity.shortfall }}"
  run_once: true
  when: _fleet_capacity.shortfall is defined
