---
- name: Plan the maintenance  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.gpu_maintenance:
    state: planned
  register: _gpu_plan_maintenance
  timeout: 600
