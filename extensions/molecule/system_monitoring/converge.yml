---
- name: Go from no monitoring to a dashboard
  ansible.builtin.import_playbook: slicewise.gpu.monitoring
