---
- name: Compare DCGM's groups and the exporter with the devices  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.dcgm_refresh:
    plan: true
  register: _gpu_plan_dcgm
