---
- name: Apply the settings
  slicewise.gpu.gpu_settings:
    settings: "{{ _gpu_settings_goal.settings }}"
    persist: "{{ _gpu_settings_goal.persist }}"
    protect: "{{ mig_protect | default(omit) }}"
    services: "{{ mig_services | default(omit) }}"
    planned: "{{ _gpu_step.plan.found }}"
  register: _gpu_settings_applied
  timeout: 0  # The module keeps gpu_change_timeout itself.
