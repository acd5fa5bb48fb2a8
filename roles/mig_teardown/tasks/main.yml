---
- name: Plan, and refuse a busy host
  ansible.builtin.import_role:
    name: slicewise.gpu.mig
    tasks_from: admit
  vars:
    _mig_teardown: true

- name: Tear down
  ansible.builtin.include_tasks: change.yml
  when: _gpu_plan_mig.status != 'converged'
