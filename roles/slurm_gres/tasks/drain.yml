---
# On its own, so that the whole batch drains at once however few forks there are.
- name: Drain the node
  slicewise.gpu.slurm_node:
    state: drained
    <<: &node
      name: "{{ _gpu_step.plan.node }}"
      config_dir: "{{ _gpu_step.plan.config_dir }}"
      bin_dir: "{{ _gpu_step.plan.bin_dir }}"
      reason: "{{ _slurm_gres_rollout.reason }}"
      only_idle: "{{ _slurm_gres_rollout.only_idle }}"
      reserve_as: "{{ _slurm_gres_rollout.reserve_as | default(omit, true) }}"
      max_unavailable: "{{ _slurm_gres_rollout.max_unavailable }}"
  delegate_to: "{{ _gpu_step.plan.controller }}"
  register: _slurm_gres_drained
  when: _gpu_step.plan.known

- name: Wait for the node's jobs to finish
  slicewise.gpu.slurm_node:
    <<: *node
    state: empty
    timeout: "{{ _slurm_gres_rollout.timeout }}"
  delegate_to: "{{ _gpu_step.plan.controller }}"
  vars:
    _gpu_waits_for: "Slurm jobs to end: {{ _slurm_gres_drained.jobs | join(', ') | truncate(80) }}"
  when: _gpu_step.plan.known and not _slurm_gres_drained.empty

- name: Stop slurmd
  ansible.builtin.import_tasks: revert.yml
