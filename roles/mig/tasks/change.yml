---
- name: Aim at the wanted layout
  ansible.builtin.set_fact:
    _mig_goal:
      layout: "{{ _gpu_step.plan.entries }}"
      disruptive: "{{ 'layout' in _gpu_step.plan.drift }}"
      renames: "{{ _gpu_step.plan.renames | default(false) }}"
      on_busy: "{{ _gpu_step.plan.on_busy }}"
      persist: "{{ _gpu_step.plan.persists }}"
      stored: "{{ _gpu_step.plan.entries }}"
      through_reboot: "{{ _gpu_rebalance is undefined }}"
    _mig_applied: {reason: not begun}
    _mig_stored: {}

- name: Plan afresh, and wait for busy slices
  slicewise.gpu.mig_plan:
    from_variables: true
    brief: true
    timeout: "{{ mig_busy_timeout }}"
  register: _mig_admitted
  timeout: "{{ mig_busy_timeout | int + _gpu_turn.task_seconds }}"
  failed_when: _mig_admitted.status | default('') not in ['converged', 'differs']
  when: not ansible_check_mode and (_gpu_step.plan.waits or _gpu_teardown | default(false))

- name: Put back what an earlier run has lost
  ansible.builtin.include_tasks: recover.yml
  vars:
    _mig_decided: "{{ _gpu_step.plan.covers | list }}"
  when: _gpu_step.plan.restores

- name: Change the layout
  ansible.builtin.import_tasks: reach.yml
