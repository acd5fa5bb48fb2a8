---
- name: Return to the previous layout, which also cancels a pending mode
  # A module that gives a reason and no change has written nothing, or has undone it.
  when: _mig_applied is changed or _mig_applied.reason is undefined or _gpu_step.earlier_layout is truthy
  block:
    - name: Aim at the previous layout
      ansible.builtin.set_fact:
        _mig_goal:
          layout: "{{ _gpu_step.earlier_layout or _mig_applied.previous_layout | default(_gpu_step.plan.previous_layout, true) }}"
          disruptive: "{{ _gpu_step.plan.disruptive or _gpu_step.earlier_layout is truthy }}"
          renames: true
          on_busy: skip
          persist: "{{ 'mig' in _gpu_step.plan.records }}"
          # A reboot that has not helped is not tried again.
          through_reboot: "{{ _gpu_step.failed_in is none }}"

    - name: Change the layout back
      ansible.builtin.import_tasks: reach.yml

    - name: Say that the host is not as it was
      ansible.builtin.fail:
        msg: "The previous layout could not be put back: {{ _mig_applied.msg | default('a job has started on it.', true) }}"
      when: _mig_applied is unreachable or _mig_applied.skipped_gpus | default([]) | length > 0
