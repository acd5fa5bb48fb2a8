---
- name: Look for jobs at the last moment, and store what every GPU has, since the reboot empties them all
  slicewise.gpu.gpu_restore:
    state: stored
    protect: "{{ mig_protect | default(omit) }}"
    services: []

- name: Reboot the host
  ansible.builtin.reboot:
    msg: slicewise.gpu is rebooting this host to change its GPUs
    reboot_timeout: "{{ mig_reboot_timeout | default(1800) }}"
  timeout: 0
  vars:
    _gpu_waits_for: the reboot
