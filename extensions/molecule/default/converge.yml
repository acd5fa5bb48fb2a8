---
- name: Apply the layouts
  ansible.builtin.import_playbook: slicewise.gpu.apply
