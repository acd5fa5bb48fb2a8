---
- name: Have the host emptied of the jobs that its drain has spared
  ansible.builtin.include_role:
    name: "{{ _mig_scheduler }}"
    tasks_from: vacate
  loop: "{{ _gpu_step.before_reboot }}"
  loop_control:
    loop_var: _mig_scheduler
