---
_slurm_gres_own: "{{ _slurm_gres_described.report }}"
# Without a verdict, a connection was lost or the module could not run.
_slurm_gres_verdict: >-
  {{ _slurm_gres_answer.hosts[inventory_hostname]
     | default({'status': 'broken',
                'summary': 'Slurm: no answer from the node or from slurm_gres_controller. '
                           ~ _slurm_gres_answer.msg | default('')}) }}
