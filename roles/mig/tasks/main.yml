---
- name: Plan, and wait for busy slices
  ansible.builtin.import_tasks: admit.yml

- name: Change the host
  ansible.builtin.include_tasks: change.yml
  when: _gpu_plan_mig.status != 'converged'
