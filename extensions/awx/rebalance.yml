---
- name: Reshape idle slices for the jobs that wait
  ansible.builtin.import_playbook: slicewise.gpu.rebalance
