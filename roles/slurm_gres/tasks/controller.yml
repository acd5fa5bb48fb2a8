---
- name: Describe the node
  slicewise.gpu.slurm_gres_host:
    state: planned
  register: _slurm_gres_described

# One call for the hosts that take this step. It must not fail, or it would fail hosts that have no part in it.
- name: Give the batch's nodes to the controller # noqa: run-once[task]
  slicewise.gpu.slurm_gres_controller:
    state: "{{ _slurm_gres_state }}"
    reports: "{{ _slurm_gres_reports }}"
  vars:
    _slurm_gres_reports: >-
      {{ ansible_play_batch | map('extract', hostvars, '_slurm_gres_described') | select('defined')
         | selectattr('report', 'defined') | selectattr('step', 'eq', _gpu_step.key) | map(attribute='report') | list }}
  delegate_to: >-
    {{ _slurm_gres_reports | selectattr('has_gpus') | map(attribute='cluster.controller')
       | first | default(inventory_hostname) }}
  run_once: true
  register: _slurm_gres_answer
  timeout: 0 # It may wait for nodes to register.
  failed_when: false
  ignore_unreachable: true
  ignore_errors: true # Without it, an unreachable delegate ends a run_once task's play.
