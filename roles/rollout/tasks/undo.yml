---
# The slurm_gres role calls this for a node that Slurm will not take with its new devices.
- name: Return to the previous layouts
  block:
    - name: Return to the previous MIG layout
      ansible.builtin.include_role:
        name: slicewise.gpu.mig
      vars:
        _mig_way_back: "{{ _gpu_outcome.previous.mig_layout_override }}"
        _mig_teardown: false
      when: "'mig_layout_override' in _gpu_outcome.previous"

    - name: Return to the previous AMD modes
      ansible.builtin.include_role:
        name: slicewise.gpu.amd_partition
      vars:
        _amd_partition_way_back: "{{ _gpu_outcome.previous.amd_partition_layout }}"
        _amd_partition_teardown: false
      when: "'amd_partition_layout' in _gpu_outcome.previous"
  always:
    - name: Tell the consumers
      ansible.builtin.import_tasks: consumers.yml
