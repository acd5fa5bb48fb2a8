---
- name: Refuse a reboot that is not allowed
  ansible.builtin.fail:
    msg: "{{ _mig_reboot_cause }} Set `mig_allow_reboot: true` to let the role reboot this host."
  when: not mig_allow_reboot | bool
