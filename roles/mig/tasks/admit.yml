---
- name: Admit the host, or leave it with its services running
  block:
    - name: Plan, and refuse a host that cannot be changed
      ansible.builtin.import_tasks: plan.yml
      vars:
        _mig_may_wait: true
        # Check mode does not wait, so it goes on to show the plan for when the jobs have ended.
        _mig_refused: "{{ ['invalid', 'broken'] + ([] if ansible_check_mode and mig_on_busy == 'wait' else ['busy']) }}"
  always:
    - name: Restore the services that a killed run left stopped
      slicewise.gpu.dcgm_service:
        state: restored
      when:
        - _gpu_plan_mig is failed
        - "'services' in _gpu_plan_mig.drift | default([])"
