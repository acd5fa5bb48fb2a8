---
- name: Leave a node that could not go back drained, with the reason
  slicewise.gpu.slurm_node:
    name: "{{ _gpu_step.plan.node }}"
    config_dir: "{{ _gpu_step.plan.config_dir }}"
    bin_dir: "{{ _gpu_step.plan.bin_dir }}"
    state: drained
    reason: "slicewise: could not go back: {{ _gpu_step.stuck }}"
  delegate_to: "{{ _gpu_step.plan.controller }}"
  failed_when: false # A node that the controller never took has nothing to drain.
  when: _gpu_step.stuck is not none

- name: Give the node back
  slicewise.gpu.slurm_node:
    name: "{{ _slurm_gres_own.name }}"
    config_dir: "{{ _gpu_step.plan.config_dir }}"
    bin_dir: "{{ _gpu_step.plan.bin_dir }}"
    state: undrained
    gres: "{{ _slurm_gres_own.gres if _gpu_step.plan.confirms and _gpu_step.failed_in != 'drain' else omit }}"
    # A deferred node keeps its reservation.
    reserve_as: "{{ _gpu_step.reservation if _gpu_step.reservation and _gpu_step.failed_in != 'drain' else omit }}"
    timeout: "{{ _slurm_gres_rollout.register_timeout }}"
  delegate_to: "{{ _gpu_step.plan.controller }}"
  when:
    - _gpu_step.stuck is none
    - _gpu_step.failed_in != 'drain' or (_gpu_step.is_deferred and _gpu_step.plan.known and not _slurm_gres_rollout.keep_drained)
    # A drain that is there all the same is another run's.
    - not (_slurm_gres_rollout.only_idle and _slurm_gres_drained | default({}) is failed)
