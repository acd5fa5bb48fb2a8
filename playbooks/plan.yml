---
- name: Show what apply would do
  ansible.builtin.import_playbook: apply.yml
  vars:
    _gpu_plan_only: true
