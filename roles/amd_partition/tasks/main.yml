---
- name: Plan, and refuse a host that cannot be changed
  ansible.builtin.import_tasks: plan.yml
  vars:
    _amd_partition_refused: [invalid, broken, busy]

- name: Change the AMD GPUs
  ansible.builtin.include_tasks: change.yml
  when: _gpu_plan_amd.status != 'converged'
