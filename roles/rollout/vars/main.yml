---
_rollout_teardown: "{{ _mig_teardown | default(false) }}"
_rollout_switches:
  amd_partition: "{{ query('ansible.builtin.varnames', '^amd_partition_layout$') | length > 0 or _rollout_teardown }}"
  container_runtime: "{{ gpu_containers | default(false, true) | bool }}"
  dcgm: "{{ gpu_dcgm | default(false, true) | bool }}"
  slurm_gres: "{{ gpu_slurm | default(false, true) | bool }}"
_rollout_chained: "{{ _rollout_switches | dict2items | selectattr('value') | map(attribute='key') | list }}"
