---
_slurm_gres_settings:
  mode: "{{ slurm_gres_mode }}"
  types: "{{ slurm_gres_types }}"
  cores: "{{ slurm_gres_cores }}"
  links: "{{ slurm_gres_links }}"
  allow_unconfined: "{{ slurm_gres_allow_unconfined }}"
  node_options: "{{ slurm_gres_node_options }}"
_slurm_gres_cluster:
  controller: "{{ slurm_gres_controller }}"
  config_dir: "{{ slurm_gres_config_dir }}"
  manage_include: "{{ slurm_gres_manage_include }}"
  config_tasks: "{{ slurm_gres_config_tasks }}"
  other_gres_types: "{{ slurm_gres_other_gres_types }}"
  other_tres: "{{ slurm_gres_other_tres }}"
  qos: "{{ slurm_gres_qos }}"
# Surveys send blank answers. The plan checks these, and hands them back as numbers and booleans.
_slurm_gres_pacing:
  gpu_max_unavailable: "{{ gpu_max_unavailable | default('') }}"
  gpu_slurm_timeout: "{{ gpu_slurm_timeout | default('') }}"
  gpu_slurm_keep_drained: "{{ gpu_slurm_keep_drained | default('') }}"
  slurm_gres_register_timeout: "{{ slurm_gres_register_timeout }}"
_slurm_gres_own: "{{ _slurm_gres_planned.report }}"
# Without a verdict, a connection was lost or the module could not run.
_slurm_gres_verdict: >-
  {{ _slurm_gres_answer.hosts[inventory_hostname]
     | default({'status': 'broken', 'disruptive': false, 'known': false, 'held': false,
                'summary': 'Slurm: no answer from the node or from slurm_gres_controller. '
                           ~ _slurm_gres_answer.msg | default('')}) }}
