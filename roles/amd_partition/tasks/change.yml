---
- name: Aim at the wanted modes
  ansible.builtin.set_fact:
    _amd_partition_goal:
      layout: "{{ _gpu_step.plan.entries }}"
      disruptive: "{{ _gpu_step.plan.disruptive }}"
      boot_state: "{{ _gpu_step.plan.boot_state if 'boot' in _gpu_step.plan.drift else none }}"
    _amd_partition_applied: {reason: not begun}
    _amd_partition_stored: {}

- name: Switch in waves
  ansible.builtin.include_tasks: modes.yml
  loop: ["{{ _gpu_step.wave }}"]
  loop_control:
    loop_var: _amd_partition_wave
