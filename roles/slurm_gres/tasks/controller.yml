---
# One call for the whole batch. It must not fail, or it would fail hosts that have no part in it.
- name: Give the batch's nodes to the controller # noqa: run-once[task]
  slicewise.gpu.slurm_gres_controller:
    state: "{{ _slurm_gres_step }}"
    reports: "{{ _slurm_gres_reports }}"
  vars:
    _slurm_gres_reports: >-
      {{ ansible_play_batch | map('extract', hostvars, [_slurm_gres_source, 'report']) | select('defined') | list }}
  delegate_to: >-
    {{ _slurm_gres_reports | selectattr('has_gpus') | map(attribute='cluster.controller')
       | first | default(inventory_hostname) }}
  run_once: true
  register: _slurm_gres_answer
  failed_when: false
  ignore_unreachable: true
