---
- name: Update the node's copy
  ansible.builtin.import_tasks: copy.yml

- name: Update the copies of the clients and of earlier batches # noqa: run-once[task]
  slicewise.gpu.slurm_gres_copy:
    content: "{{ _slurm_gres_file.content | b64decode }}"
    config_dir: "{{ _slurm_gres_own.cluster.config_dir }}"
    take_over: "{{ _slurm_gres_own.cluster.take_over }}"
    shared_config: "{{ _slurm_gres_described.shared_config }}"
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
