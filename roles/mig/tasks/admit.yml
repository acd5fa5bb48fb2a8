---
- name: Admit the host, or leave it with its services running
  block:
    - name: Plan, and refuse a host that cannot be changed  # noqa: var-naming[no-role-prefix]
      slicewise.gpu.mig_plan:
        from_variables: true
        timeout: "{{ 0 if ansible_check_mode else mig_busy_timeout }}"
      register: _gpu_plan_mig
      failed_when:
        - _gpu_plan_mig.status not in ['converged', 'differs']
        # Check mode does not wait, so it goes on to show the plan for when the jobs have ended.
        - not (_gpu_plan_mig.status == 'busy' and ansible_check_mode and mig_on_busy == 'wait')
  always:
    - name: Restore the services that a killed run left stopped
      slicewise.gpu.dcgm_service:
        state: restored
      when:
        - _gpu_plan_mig is failed
        - "'services' in _gpu_plan_mig.drift | default([])"
