---
- name: Return to the previous modes
  # A module that gives a reason and no change has written nothing, or has undone it.
  when: _amd_partition_applied is changed or _amd_partition_applied.reason is undefined
  block:
    - name: Aim at the previous modes
      ansible.builtin.set_fact:
        _amd_partition_goal:
          layout: "{{ _gpu_step.plan.previous_layout }}"
          disruptive: true
          boot_state: "{{ 'present' if 'amd' in _gpu_step.plan.records else 'absent' }}"

    - name: Switch back in waves
      ansible.builtin.include_tasks: modes.yml
      loop: ["{{ _gpu_step.wave }}"]
      loop_control:
        loop_var: _amd_partition_wave

    - name: Say that the host is not as it was
      ansible.builtin.fail:
        msg: "The previous modes could not be put back: {{ _amd_partition_applied.msg }}"
      when: _amd_partition_applied.skipped_gpus is defined
