---
- name: Read the jobs that wait for GPUs  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.slurm_queue_info:
    config_dir: "{{ slurm_gres_config_dir }}"
    bin_dir: "{{ slurm_gres_bin_dir }}"
  delegate_to: "{{ slurm_gres_controller | trim }}"
  register: _gpu_queue_slurm
