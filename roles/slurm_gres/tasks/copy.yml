---
- name: Read the controller's file # noqa: run-once[task]
  ansible.builtin.slurp:
    src: "{{ _slurm_gres_own.cluster.config_dir }}/slicewise.conf"
  delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
  run_once: true
  register: _slurm_gres_file
  failed_when: false # A cluster's first run may have been a check, or have failed.
  ignore_unreachable: true

# A node that the role has not reached may have lost its own gres.conf lines already, so it must not reload.
- name: Give the node the other nodes' lines
  slicewise.gpu.slurm_gres_copy:
    content: "{{ _slurm_gres_file.content | b64decode }}"
    config_dir: "{{ _slurm_gres_own.cluster.config_dir }}"
    take_over: "{{ _slurm_gres_own.cluster.take_over }}"
    shared_config: "{{ _slurm_gres_described.shared_config }}"
  when:
    - _slurm_gres_file.content | default('') | length > 0
    - _slurm_gres_own.previous_settings is mapping or _slurm_gres_started.started is defined
