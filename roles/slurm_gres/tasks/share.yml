---
- name: Update the node's copy
  ansible.builtin.import_tasks: copy.yml

- name: Update the clients' copies # noqa: run-once[task]
  slicewise.gpu.slurm_gres_copy:
    content: "{{ _slurm_gres_file.content | b64decode }}"
    config_dir: "{{ _slurm_gres_own.cluster.config_dir }}"
    shared_config: "{{ slurm_gres_shared_config }}"
  vars:
    _slurm_gres_pattern: "{{ [slurm_gres_clients] | flatten | join(',') | trim }}"
  loop: "{{ query('ansible.builtin.inventory_hostnames', _slurm_gres_pattern) if _slurm_gres_pattern else [] }}"
  delegate_to: "{{ item }}"
  run_once: true
  when: _slurm_gres_file.content | default('') | length > 0
