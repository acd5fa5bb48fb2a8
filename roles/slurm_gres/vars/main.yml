---
_slurm_gres_own: "{{ _slurm_gres_described.report }}"
_slurm_gres_rollout: "{{ _slurm_gres_own.rollout }}"
# Without a plan, a connection was lost or the module could not run.
_slurm_gres_plan: >-
  {{ _slurm_gres_answer.hosts[inventory_hostname]
     | default({'status': 'broken',
                'summary': 'Slurm: no answer from the node or from slurm_gres_controller. '
                           ~ _slurm_gres_answer.msg | default('')}) }}
