---
- name: Change the settings back, which also cancels pending ECC
  ansible.builtin.import_tasks: converge.yml
  vars:
    _gpu_settings_goal:
      settings: "{{ _gpu_step.plan.found.settings }}"
      persist: "{{ 'settings' in _gpu_step.plan.records }}"

- name: Say that the settings are not as they were
  ansible.builtin.fail:
    msg: "{{ _gpu_settings_applied.msg }}"
  when: _gpu_settings_applied.skipped_gpus is defined
