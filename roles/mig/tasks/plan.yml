---
- name: Plan the MIG layout  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.mig_plan:
    from_variables: true
    describe: "{{ _mig_describe | default(false) }}"
  register: _gpu_plan_mig
