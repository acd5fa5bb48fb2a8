---
- name: Apply and store the settings
  slicewise.gpu.gpu_settings:
    settings: "{{ _gpu_settings_goal.settings }}"
    persist: "{{ _gpu_settings_goal.persist }}"
    protect: "{{ mig_protect | default(omit) }}"
    services: "{{ mig_services | default(omit) }}"
    planned: "{{ _gpu_step.plan.found }}"
  register: _gpu_settings_applied
  timeout: 0  # The module keeps gpu_change_timeout itself.

- name: Bring ECC into force
  when: _gpu_settings_applied.reboot_required and not ansible_check_mode
  vars:
    _gpu_settings_pending: ECC is still pending. Power the machine off and on.
  block:
    - name: Refuse a reboot that was not planned
      ansible.builtin.fail:
        msg: "{{ _gpu_settings_pending }}"
      when: not _gpu_step.plan.needs_reboot

    - name: Ask for a reboot  # noqa: var-naming[no-role-prefix]
      ansible.builtin.include_role:
        name: slicewise.gpu.rollout
        tasks_from: ask_for_reboot
      vars:
        _gpu_reboot: {cause: "{{ _gpu_settings_pending }}"}
