---
- name: Read the host
  # A hung driver makes its host broken, and does not hold up the fleet.
  timeout: 600
  block:
    - name: Gather the GPU facts
      slicewise.gpu.gpu_facts:
        protect: "{{ mig_protect | default(omit) }}"
        services: "{{ mig_services | default(omit) }}"
      register: _fleet_facts

    - name: Compare with the wanted MIG layout  # noqa: var-naming[no-role-prefix]
      slicewise.gpu.mig_plan:
        from_variables: true
        describe: "{{ _fleet_draws | default(false) }}"
      register: _gpu_plan_mig
      when: _fleet_facts is reachable

    - name: Compare with the wanted settings
      ansible.builtin.include_role:
        name: slicewise.gpu.gpu_settings
        tasks_from: plan
      when: _gpu_plan_mig.settings_plan is defined

    - name: Compare with the wanted AMD modes
      ansible.builtin.include_role:
        name: slicewise.gpu.amd_partition
        tasks_from: plan
      vars:
        _amd_partition_describe: true  # noqa: var-naming[no-role-prefix]
      when:
        - _fleet_draws | default(false)
        - query('ansible.builtin.varnames', '^amd_partition_layout$') | length > 0
        - _fleet_facts is reachable
  rescue:
    - name: Keep the failure, and go on with the other hosts
      ansible.builtin.set_fact:
        _fleet_error: "{{ ansible_failed_result.msg | default('Reading the host failed.') }}"
