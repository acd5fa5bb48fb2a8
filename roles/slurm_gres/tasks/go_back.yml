---
- name: Put the node back as it was
  block:
    - name: Stop slurmd again
      slicewise.gpu.slurm_gres_host:
        state: stopped
        name: "{{ _slurm_gres_own.name }}"

    - name: Bring the earlier devices back
      ansible.builtin.include_role:
        name: slicewise.gpu.rollout
        tasks_from: undo
      when: _slurm_gres_rolling | default(false)

    - name: Register the node as it was
      ansible.builtin.import_tasks: register.yml
      vars:
        _slurm_gres_step: restored
        _slurm_gres_earlier_settings: "{{ _slurm_gres_own.previous_settings }}"
  rescue:
    - name: Leave the node drained, with the reason
      slicewise.gpu.slurm_node:
        name: "{{ _slurm_gres_own.name }}"
        state: drained
        reason: "slicewise: could not go back: {{ ansible_failed_result.msg }}"
      delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
      failed_when: false # A node that the controller never took has nothing to drain.

    - name: Report both failures
      ansible.builtin.fail:
        msg: >-
          {{ _slurm_gres_failure }} (Going back failed too, so the node stays out of service:
          {{ ansible_failed_result.msg }})
