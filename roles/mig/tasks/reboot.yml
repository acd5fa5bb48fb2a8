---
- name: Look for jobs at the last moment
  ansible.builtin.import_tasks: require_idle.yml

- name: Store what every GPU has, since the reboot empties them all
  slicewise.gpu.gpu_restore:
    state: stored
  register: _mig_kept

- name: Reboot the host
  ansible.builtin.reboot:
    msg: slicewise.gpu is rebooting this host to change its GPUs
    reboot_timeout: "{{ mig_reboot_timeout }}"
  timeout: 0
  when: _mig_idle is reachable and _mig_kept is reachable

- name: Stop the services again
  ansible.builtin.import_tasks: stop_services.yml
