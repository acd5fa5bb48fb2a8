---
- name: Read the controller's file, unless every copy is known to equal it # noqa: run-once[task]
  ansible.builtin.slurp:
    src: "{{ _slurm_gres_own.cluster.config_dir }}/slicewise.conf"
  vars:
    _slurm_gres_digests: >-
      {{ ansible_play_hosts_all | map('extract', hostvars) | selectattr('_slurm_gres_answer.digests', 'defined')
         | map(attribute='_slurm_gres_answer.digests') | flatten | unique | list }}
  delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
  run_once: true
  register: _slurm_gres_file
  failed_when: false # A cluster's first run may have been a check, or have failed.
  ignore_unreachable: true
  ignore_errors: true # Without it, an unreachable delegate ends a run_once task's play.
  when: _slurm_gres_described.clients | length > 0 or _slurm_gres_digests | length != 1

- name: Stop if the controller cannot be reached
  ansible.builtin.fail:
    msg: "The copies of slicewise.conf were not updated: no answer from slurm_gres_controller. {{ _slurm_gres_file.msg }}"
  when: _slurm_gres_file is unreachable

# A node that the role has not reached may have lost its own gres.conf lines already, so it must not reload.
- name: Give the node the other nodes' lines
  slicewise.gpu.slurm_gres_copy: &copy
    content: "{{ _slurm_gres_file.content | b64decode }}"
    config_dir: "{{ _slurm_gres_own.cluster.config_dir }}"
    take_over: "{{ _slurm_gres_own.cluster.take_over }}"
    shared_config: "{{ _slurm_gres_own.shared_config }}"
  when:
    - _slurm_gres_file.content | default('') | length > 0
    - _slurm_gres_own.previous_settings is mapping or _slurm_gres_started.report is defined

- name: Update the copies of the clients and of earlier batches # noqa: run-once[task]
  slicewise.gpu.slurm_gres_copy: *copy
  vars:
    _slurm_gres_clients: >-
      {{ query('ansible.builtin.inventory_hostnames', _slurm_gres_described.clients) if _slurm_gres_described.clients else [] }}
    # Only after the last batch, so that a node reloads once more and not once for every batch.
    _slurm_gres_earlier: >-
      {{ ansible_play_hosts | difference(ansible_play_batch) | map('extract', hostvars)
         | selectattr('_gpu_plan_slurm.shares', 'defined') | selectattr('_gpu_plan_slurm.shares')
         | map(attribute='inventory_hostname') | list if ansible_play_hosts[-1] in ansible_play_batch else [] }}
  loop: "{{ _slurm_gres_clients + _slurm_gres_earlier }}"
  delegate_to: "{{ item }}"
  run_once: true
  when: _slurm_gres_file.content | default('') | length > 0
