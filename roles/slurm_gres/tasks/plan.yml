---
- name: Describe the node
  slicewise.gpu.slurm_gres_host:
    state: planned
    name: "{{ slurm_gres_node_name }}"
    host: "{{ inventory_hostname }}"
    groups: "{{ group_names }}"
    settings: "{{ _slurm_gres_settings }}"
    cluster: "{{ _slurm_gres_cluster }}"
    pacing: "{{ _slurm_gres_pacing }}"
    shared_config: "{{ slurm_gres_shared_config }}"
    partitions: "{{ slurm_gres_partitions }}"
    changing: "{{ _slurm_gres_changing | default(false) }}"
    planned_gpus: "{{ _slurm_gres_planned_gpus | default([]) }}"
  register: _slurm_gres_planned

- name: Compare the nodes with the controller
  ansible.builtin.import_tasks: controller.yml
  vars:
    _slurm_gres_step: planned
    _slurm_gres_source: _slurm_gres_planned

- name: Sum up the plan for Slurm # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    _gpu_plan_slurm: >-
      {{ _slurm_gres_verdict
         | combine({'shares': _slurm_gres_own.cluster.manage_include | default(false)
                              and _slurm_gres_verdict.status in ['converged', 'differs'],
                    'most_drained': _slurm_gres_own.pacing.gpu_max_unavailable | default(none)}) }}
