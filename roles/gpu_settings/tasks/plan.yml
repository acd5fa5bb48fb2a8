---
- name: Plan the settings  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.gpu_settings_plan:
  register: _gpu_plan_settings
  # A hung driver sets its host aside, and does not hold up the fleet.
  timeout: 600
