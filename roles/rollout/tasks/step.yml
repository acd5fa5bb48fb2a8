---
# A failure is only noted. Otherwise Ansible would drop the host before it has gone back, or end the run.
- name: Take one step
  block:
    - name: Take the step {{ _rollout_step.name }}
      ansible.builtin.include_role:
        name: "{{ _rollout_step.role }}"
        tasks_from: "{{ _rollout_step.file }}"
        apply:
          # A task that waits for jobs or for a reboot sets its own.
          timeout: "{{ _gpu_turn.task_seconds if _rollout_step.is_timed else 0 }}"
      vars:
        _gpu_step: "{{ lookup('slicewise.gpu.rollout', 'brief', _rollout_step.name) }}"
      when: lookup('slicewise.gpu.rollout', 'is_due', _rollout_step.name)
  rescue:
    - name: Note the failure  # noqa: var-naming[no-role-prefix]
      slicewise.gpu.rollout_turn:
        event: fail
        step: "{{ _rollout_step.name }}"
      register: _gpu_turn
