---
- name: Apply and store the settings
  ansible.builtin.import_tasks: apply.yml

- name: Reach ECC through a reboot
  ansible.builtin.include_tasks: through_reboot.yml
  when: _gpu_settings_applied.reboot_required | default(false) and _gpu_settings_goal.may_reboot and not ansible_check_mode

- name: Say that the settings are not in force
  ansible.builtin.fail:
    msg: "{{ _gpu_settings_applied.msg | default('ECC is still pending. Power the machine off and on.', true) }}"
  when: _gpu_settings_applied is unreachable or (_gpu_settings_applied.reboot_required and not ansible_check_mode)
