---
- name: Refer to the playbook
  ansible.builtin.fail:
    msg: This role serves the playbook slicewise.gpu.selftest. Run that.
