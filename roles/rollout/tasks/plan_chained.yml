---
- name: Plan each role that is switched on
  block:
    - name: Plan the roles that depend on no other plan
      ansible.builtin.include_role:
        name: "slicewise.gpu.{{ _rollout_role }}"
        tasks_from: plan
      loop: "{{ _rollout_chained | reject('eq', 'slurm_gres') | list }}"
      loop_control:
        loop_var: _rollout_role

    # Not in the loop, whose order Ansible does not keep when hosts have different lists.
    - name: Plan Slurm for the devices to come
      ansible.builtin.include_role:
        name: slicewise.gpu.slurm_gres
        tasks_from: plan
      vars:
        _slurm_gres_changing: "{{ _gpu_plan_mig.disruptive | default(false) or _gpu_plan_amd.disruptive | default(false) }}"
        _slurm_gres_planned_gpus: >-
          {{ (_gpu_plan_mig.planned_gpus | default([]) if _gpu_plan_mig.disruptive | default(false) else [])
             + _gpu_plan_amd.planned_gpus | default([]) }}
      when: _rollout_switches.slurm_gres
  rescue:
    - name: Keep the failure for the summary  # noqa: var-naming[no-role-prefix]
      ansible.builtin.set_fact:
        _gpu_plan_error:
          status: broken
          summary: "{{ ansible_failed_result.msg | default('Planning failed.') }}"
