---
- name: Read the GPUs, and compare the host with the inventory  # noqa: var-naming[no-role-prefix]
  ansible.builtin.include_role:
    name: slicewise.gpu.rollout
    tasks_from: plan_all
  vars:
    _gpu_policy: before rebalance

- name: Plan
  ansible.builtin.import_tasks: rebalance_step.yml
  vars:
    _fleet_step: plan
