---
- name: Put back a GPU whose trials could not do so
  ansible.builtin.include_role:
    name: slicewise.gpu.mig
    tasks_from: recover
