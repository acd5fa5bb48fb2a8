---
- name: Plan the MIG layout
  slicewise.gpu.mig_plan:
    from_variables: true
    describe: "{{ _mig_describe | default(false) }}"
  register: _gpu_plan_mig
