---
# The slurm_gres role calls this for a node that Slurm will not take with its new devices.
- name: Return to the previous layouts
  block:
    - name: Undo the change to the NVIDIA GPUs
      ansible.builtin.import_tasks: undo_mig.yml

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
