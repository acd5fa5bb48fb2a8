---
- name: Plan every part of the host
  block:
    - name: Plan MIG
      ansible.builtin.import_role:
        name: slicewise.gpu.mig
        tasks_from: plan
      vars:
        _mig_describe: "{{ _rollout_chained | length > 0 }}"

    - name: Plan the chained roles
      ansible.builtin.include_tasks: plan_chained.yml
      when: _rollout_chained | length > 0 and _gpu_plan_mig is reachable
  rescue:
    - name: Keep the failure for the summary
      ansible.builtin.set_fact:
        _gpu_plan_error:
          status: broken
          summary: "{{ ansible_failed_result.msg | default('Planning failed.') }}"
