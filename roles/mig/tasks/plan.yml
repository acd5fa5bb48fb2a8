---
- name: Plan the MIG layout  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.mig_plan:
  register: _gpu_plan_mig
  # A hung driver sets its host aside, and does not hold up the fleet.
  timeout: 600
