---
- name: Make sure that no GPU runs a job
  slicewise.gpu.gpu_idle_info:
    protect: "{{ mig_protect }}"
    services: "{{ mig_services | default(omit) }}"
  register: _mig_idle

- name: Reboot the host
  ansible.builtin.reboot:
    msg: slicewise.gpu is rebooting this host to change the MIG mode
    reboot_timeout: "{{ mig_reboot_timeout }}"
  when: _mig_idle is reachable

- name: Stop the services again
  ansible.builtin.import_tasks: stop_services.yml
