---
- name: Aim at the previous settings, which also cancels pending ECC
  ansible.builtin.set_fact:
    _gpu_settings_goal:
      settings: "{{ _gpu_step.plan.found.settings }}"
      persist: "{{ 'settings' in _gpu_step.plan.records }}"
      # A reboot that has not helped is not tried again.
      may_reboot: "{{ _gpu_step.plan.needs_reboot and _gpu_step.failed_in is none }}"

- name: Go back
  block:
    - name: Change the settings back
      ansible.builtin.import_tasks: reach.yml

    - name: Say that the settings are not as they were
      ansible.builtin.fail:
        msg: "{{ _gpu_settings_applied.msg }}"
      when: _gpu_settings_applied.skipped_gpus is defined
  always:
    - name: Put back what a reboot has lost
      ansible.builtin.include_role:
        name: slicewise.gpu.mig
        tasks_from: recover
      when: _gpu_step.plan.needs_reboot
