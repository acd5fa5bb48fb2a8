---
- name: Stop after a failed batch
  ansible.builtin.meta: end_play
  when: lookup('slicewise.gpu.rollout', 'follows_failure')

- name: Open the host's record  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    _gpu_outcome: "{{ lookup('slicewise.gpu.rollout', 'departure') }}"

- name: Change the host, and see how it went
  block:
    - name: Run the site's tasks before the change
      ansible.builtin.import_tasks: site_tasks.yml
      vars:
        _rollout_site_file: "{{ gpu_before_change }}"

    - name: Change
      ansible.builtin.import_tasks: change.yml

    - name: Plan again
      when: not ansible_check_mode
      block:
        - name: Plan the MIG layout again  # noqa: var-naming[no-role-prefix]
          slicewise.gpu.mig_plan:
            from_variables: true
          register: _gpu_plan_mig

        - name: Plan the chained roles again
          ansible.builtin.include_tasks: plan_chained.yml
          when: _rollout_chained | length > 0 and _gpu_plan_mig is reachable

    - name: Record the outcome  # noqa: var-naming[no-role-prefix]
      ansible.builtin.set_fact:
        _gpu_outcome: "{{ lookup('slicewise.gpu.rollout', 'arrival') }}"
  rescue:
    - name: Record the failure  # noqa: var-naming[no-role-prefix]
      ansible.builtin.set_fact:
        _gpu_outcome: "{{ lookup('slicewise.gpu.rollout', 'mishap') }}"

- name: Hand the host back to the site
  when: _gpu_outcome.state != 'failed'
  block:
    - name: Run the site's tasks after the change
      ansible.builtin.import_tasks: site_tasks.yml
      vars:
        _rollout_site_file: "{{ gpu_after_change }}"
  rescue:
    - name: Record the failure of the site's tasks  # noqa: var-naming[no-role-prefix]
      ansible.builtin.set_fact:
        _gpu_outcome: "{{ lookup('slicewise.gpu.rollout', 'mishap') }}"

- name: Show the way back
  ansible.builtin.debug:
    msg: "Before this run: {{ _gpu_outcome.previous | to_json }}"
  when: _gpu_outcome.previous | length > 0 and not ansible_check_mode
