---
- name: Partition the GPUs and prepare them for containers
  ansible.builtin.import_playbook: slicewise.gpu.apply
  vars:
    gpu_hosts: converged
