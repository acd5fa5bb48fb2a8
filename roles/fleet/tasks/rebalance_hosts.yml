---
- name: Read the GPUs, and compare them with the inventory  # noqa: ignore-errors var-naming[no-role-prefix]
  slicewise.gpu.mig_plan:
    from_variables: true
    brief: true
    describe: true
  register: _gpu_plan_mig
  timeout: 600
  ignore_errors: true  # A host that cannot be read is left alone.

- name: Compare the other participants with the inventory
  ansible.builtin.include_role:
    name: slicewise.gpu.rollout
    tasks_from: survey
  when: lookup('slicewise.gpu.rollout', 'has_company')

- name: Plan
  ansible.builtin.import_tasks: rebalance_step.yml
  vars:
    _fleet_step: plan
