---
- name: Aim at the previous settings, which also cancels pending ECC
  ansible.builtin.set_fact:
    _gpu_settings_goal:
      settings: "{{ _gpu_step.plan.previous_layout }}"
      persist: "{{ 'settings' in _gpu_step.plan.records }}"
      # A reboot that has not helped is not tried again.
      may_reboot: "{{ _gpu_step.plan.prepares and _gpu_step.failed_in is none }}"

- name: Change the settings back
  ansible.builtin.import_tasks: reach.yml
