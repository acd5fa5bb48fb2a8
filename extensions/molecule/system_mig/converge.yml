---
- name: Roll the layouts out
  ansible.builtin.import_playbook: slicewise.gpu.apply
  vars:
    gpu_hosts: converged
    gpu_serial: 2
