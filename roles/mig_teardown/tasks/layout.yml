---
# The mig role's `change` runs this in place of its own layout.yml, and asks for a reboot if the mode needs one.
- name: Plan afresh, since the small modules do not check the whole host first
  slicewise.gpu.mig_plan:
  register: _mig_teardown_plan
  failed_when: _mig_teardown_plan.status | default('') not in ['converged', 'differs']
  when: not ansible_check_mode

- name: Note that the host is between two layouts  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    _mig_goal: "{{ _mig_goal | combine({'persist': false}) }}"
    _mig_applied:
      previous_layout: "{{ _mig_teardown_plan.previous_layout | default(none) }}"

- name: Tear down with the services out of the way
  module_defaults:
    group/slicewise.gpu.mig:
      protect: "{{ mig_protect }}"
      services: "{{ mig_services | default(omit) }}"
  block:
    - name: Remove the boot unit
      slicewise.gpu.mig_boot:
        state: absent

    - name: Remove the instances, then the mode
      when: _mig_goal.disruptive and _mig_teardown_gpus | length > 0
      vars:
        _mig_teardown_gpus: "{{ _mig_teardown_plan.changing_gpus | default(_gpu_step.plan.changing_gpus) }}"
      block:
        - name: Stop the services
          ansible.builtin.import_role:
            name: slicewise.gpu.rollout
            tasks_from: stop_services

        - name: Remove the compute instances
          slicewise.gpu.compute_instance:
            gpus: "{{ _mig_teardown_gpus }}"
            state: absent

        # Check mode has removed nothing yet, so it needs `force` to predict the next two steps.
        - name: Remove the GPU instances
          slicewise.gpu.gpu_instance:
            gpus: "{{ _mig_teardown_gpus }}"
            state: absent
            force: "{{ ansible_check_mode }}"

        - name: Disable MIG
          slicewise.gpu.mig_mode:
            gpus: "{{ _mig_teardown_gpus }}"
            state: disabled
            force: "{{ ansible_check_mode }}"
          register: _mig_teardown_mode

        - name: Note whether the mode needs a reboot  # noqa: var-naming[no-role-prefix]
          ansible.builtin.set_fact:
            _mig_applied: "{{ _mig_applied | combine(_mig_teardown_mode) }}"
  always:
    - name: Restore the services
      slicewise.gpu.dcgm_service:
        state: restored
