---
- name: Aim at the wanted layout
  ansible.builtin.set_fact:
    _mig_goal:
      layout: "{{ _gpu_step.plan.entries }}"
      disruptive: "{{ 'layout' in _gpu_step.plan.drift }}"
      renames: "{{ _gpu_step.plan.renames }}"
      on_busy: "{{ _gpu_step.plan.on_busy }}"
      persist: "{{ _gpu_step.plan.persists }}"
      stored: "{{ _gpu_step.plan.entries }}"
    _mig_applied: {reason: not begun}
    _mig_stored: {}

- name: Change the layout
  ansible.builtin.import_tasks: converge.yml
