---
- name: Partition the nodes and bring up the cluster, one node at a time
  ansible.builtin.import_playbook: slicewise.gpu.apply
