---
- name: Drain the Slurm node and wait for its jobs
  ansible.builtin.include_role:
    name: slicewise.gpu.slurm_gres
    tasks_from: drain
  when: _rollout_switches.slurm_gres and _gpu_plan_slurm.disruptive and not ansible_check_mode

- name: Change the devices, and give Slurm those that the host ends up with
  block:
    - name: Partition, and tell the consumers even after a failure, since undoing may give new UUIDs
      # Check mode drains nothing, so the first plan is all that can be said of a node with jobs.
      when: not (ansible_check_mode and _rollout_switches.slurm_gres and _gpu_outcome.busy)
      block:
        - name: Partition the NVIDIA GPUs
          ansible.builtin.include_role:
            name: "slicewise.gpu.{{ 'mig_teardown' if _rollout_teardown else 'mig' }}"
          when: _gpu_plan_mig.status != 'converged'

        - name: Partition the AMD GPUs
          ansible.builtin.include_tasks: change_amd.yml
          when: _rollout_switches.amd_partition and _gpu_plan_amd.status != 'converged'
      always:
        - name: Tell the consumers
          ansible.builtin.import_tasks: consumers.yml
  always:
    - name: Register the Slurm node and put it back in service
      ansible.builtin.include_role:
        name: slicewise.gpu.slurm_gres
        tasks_from: finish
      vars:
        _slurm_gres_rolling: true
      when: _rollout_switches.slurm_gres and _gpu_plan_slurm.status == 'differs' and not ansible_check_mode
