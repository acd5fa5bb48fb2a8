---
- name: Apply the layout from inventory
  ansible.builtin.import_playbook: slicewise.gpu.apply
