---
- name: Gather the devices for the slurm_gres filter
  slicewise.gpu.gpu_facts:

- name: Run the site's tasks
  ansible.builtin.include_tasks: "{{ _slurm_gres_described.config_tasks }}"
