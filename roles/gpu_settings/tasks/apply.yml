---
- name: Apply the settings
  slicewise.gpu.gpu_settings:
    settings: "{{ _gpu_settings_goal.settings }}"
    persist: "{{ _gpu_settings_goal.persist }}"
    protect: "{{ mig_protect | default(omit) }}"
    services: "{{ mig_services | default(omit) }}"
    mig_modes: "{{ _gpu_step.plan.mig_modes if ansible_check_mode else omit }}"
  register: _gpu_settings_applied
  timeout: 0  # The module keeps gpu_change_timeout itself.
