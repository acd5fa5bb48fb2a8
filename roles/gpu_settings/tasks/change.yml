---
- name: Aim at the wanted settings
  ansible.builtin.set_fact:
    _gpu_settings_goal:
      settings: "{{ _gpu_step.plan.entries }}"
      persist: "{{ _gpu_step.plan.persists }}"
      may_reboot: "{{ _gpu_step.plan.needs_reboot }}"

- name: Change the settings
  ansible.builtin.import_tasks: reach.yml
