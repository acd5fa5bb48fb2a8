---
- name: Return to the previous layout, which also cancels a pending mode
  # A module that gives a reason and no change has written nothing, or has undone it.
  when: _mig_applied is changed or _mig_applied.reason is undefined or _gpu_step.earlier_layout is truthy
  block:
    - name: Aim at the previous layout
      ansible.builtin.set_fact:
        _mig_goal:
          layout: "{{ _mig_previous }}"
          disruptive: "{{ ('layout' in _gpu_step.plan.drift or _gpu_step.earlier_layout is truthy) and not _mig_stays }}"
          renames: "{{ _mig_previous is truthy and not _mig_stays }}"
          on_busy: skip
          persist: "{{ _gpu_step.plan.stored_gpus | length > 0 }}"
          stored: [{gpus: "{{ _gpu_step.plan.stored_gpus }}", optional: true, mig: false}]
        _mig_applied: {}
      vars:
        _mig_previous: >-
          {{ _gpu_step.earlier_layout or _mig_applied.previous_layout | default(_gpu_step.plan.previous_layout, true) }}
        # The GPUs that a rollback has put back stay so. They are only stored.
        _mig_stays: "{{ _gpu_step.layouts == 'history' and _gpu_step.failed_in == 'change' }}"

    - name: Change the layout back
      ansible.builtin.import_tasks: converge.yml

    - name: Say that the host is not as it was
      ansible.builtin.fail:
        msg: "The previous layout could not be put back: {{ _mig_applied.msg | default('a job has started on it.', true) }}"
      when: _mig_applied.skipped_gpus | default([]) | length > 0
