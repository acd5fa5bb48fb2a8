---
- name: Plan the selftest  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.gpu_selftest:
    state: planned
  register: _gpu_plan_selftest
  timeout: 600
