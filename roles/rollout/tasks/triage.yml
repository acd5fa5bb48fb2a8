---
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Choose the hosts and the batches  # noqa: run-once[task]
  ansible.builtin.set_fact:
    _gpu_rollout: "{{ lookup('slicewise.gpu.rollout', 'triage') }}"
    _gpu_halted: false
  run_once: true
  delegate_to: localhost
  delegate_facts: true
