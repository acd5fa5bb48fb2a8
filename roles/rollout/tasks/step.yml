---
# A failure is only noted. Otherwise Ansible would drop the host before it has gone back, or end the run.
- name: Take one step
  block:
    - name: "{{ _rollout_step.title }}"
      ansible.builtin.include_role:
        name: "{{ _rollout_step.role }}"
        tasks_from: "{{ _rollout_step.file }}"
        apply:
          # A task that waits for jobs or for a reboot sets its own.
          timeout: "{{ _gpu_progress.task_seconds if _rollout_step.is_timed else 0 }}"
          # The collection's modules fail when they lose the connection. Any other module ends the host's run there.
          ignore_unreachable: "{{ _rollout_step.is_read_back }}"
      vars:
        _gpu_step: "{{ lookup('slicewise.gpu.rollout', 'context', _rollout_step.key) }}"
      when: lookup('slicewise.gpu.rollout', 'is_due', _rollout_step.key)
  rescue:
    - name: Note the failure  # noqa: var-naming[no-role-prefix]
      slicewise.gpu.rollout_progress:
        event: fail
        step: "{{ _rollout_step.key }}"
      register: _gpu_progress
