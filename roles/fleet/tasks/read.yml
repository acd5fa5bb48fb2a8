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

    - name: Compare the GPUs with the inventory  # noqa: var-naming[no-role-prefix]
      ansible.builtin.include_role:
        name: slicewise.gpu.rollout
        tasks_from: plan_all
      vars:
        _gpu_policy: "{{ _fleet_policy | default('read') }}"
      when: _fleet_facts is reachable
  rescue:
    - name: Keep the failure, and go on with the other hosts
      ansible.builtin.set_fact:
        _fleet_error: "{{ ansible_failed_result.msg | default('Reading the host failed.') }}"
