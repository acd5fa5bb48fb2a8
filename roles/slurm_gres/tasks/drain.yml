---
# On its own, so that the whole batch drains at once however few forks there are.
- name: Drain the node
  slicewise.gpu.slurm_node:
    name: "{{ _slurm_gres_own.name }}"
    config_dir: "{{ _gpu_step.plan.config_dir }}"
    bin_dir: "{{ _gpu_step.plan.bin_dir }}"
    state: drained
    reason: "{{ _slurm_gres_described.drain_reason | default(omit, true) }}"
    only_idle: "{{ _slurm_gres_described.only_idle }}"
    max_unavailable: "{{ _gpu_step.plan.most_drained }}"
  delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
  register: _slurm_gres_drained
  when: _gpu_step.plan.known

- name: Wait for the node's jobs to finish
  slicewise.gpu.slurm_node:
    name: "{{ _slurm_gres_own.name }}"
    config_dir: "{{ _gpu_step.plan.config_dir }}"
    bin_dir: "{{ _gpu_step.plan.bin_dir }}"
    state: empty
    reason: "{{ _slurm_gres_described.drain_reason | default(omit, true) }}"
    only_idle: "{{ _slurm_gres_described.only_idle }}"
    max_unavailable: "{{ _gpu_step.plan.most_drained }}"
    timeout: "{{ _slurm_gres_own.pacing.gpu_slurm_timeout }}"
  delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
  when: _gpu_step.plan.known

- name: Stop slurmd
  ansible.builtin.import_tasks: revert.yml
