---
- name: Change the settings
  ansible.builtin.import_tasks: converge.yml
  vars:
    _gpu_settings_goal:
      settings: "{{ _gpu_step.plan.entries }}"
      persist: "{{ _gpu_step.plan.persists }}"
