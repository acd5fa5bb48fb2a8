---
# docs/architecture.md follows one host through these plays.
- name: Plan on every host
  # Teardown has no default. Its own refusal is a task, which --start-at-task would pass over.
  hosts: &fleet >-
    {{ hostvars.localhost._gpu_pass.hosts | default('!all', true) if _gpu_rebalance is defined
       else groups._gpu_going_back | default('!all', true) if _gpu_rollback is defined
       else hostvars.localhost._gpu_selftest_hosts | default('!all', true) if _gpu_selftest is defined
       else gpu_hosts if gpu_hosts | default('', true) | string | trim else '!all' if _gpu_teardown is defined else 'all' }}
  gather_facts: false
  ignore_unreachable: true
  tasks:
    # Imported, since an include costs as much as planning a host.
    - name: Plan the participant that every host has  # noqa: ignore-errors
      ansible.builtin.import_role:
        name: "{{ lookup('slicewise.gpu.rollout', 'first_role') }}"
        tasks_from: plan
      ignore_errors: true

    # Skipping a task costs a process for each host, and this costs none.
    - name: End here on the hosts that have no other
      ansible.builtin.meta: end_host
      when: not lookup('slicewise.gpu.rollout', 'has_company')

    - name: Plan the other participants
      ansible.builtin.include_role:
        name: slicewise.gpu.rollout
        tasks_from: survey

- name: Decide
  hosts: *fleet
  gather_facts: false
  tasks:
    - name: Choose the hosts and the batches  # noqa: run-once[task]
      ansible.builtin.set_fact:
        _gpu_rollout: "{{ lookup('slicewise.gpu.rollout', 'triage') }}"
      run_once: true
      # An inventory may list the controller under another name, as 127.0.0.1.
      delegate_to: "{{ hostvars.localhost.inventory_hostname }}"
      delegate_facts: true

- name: Change the hosts that differ
  hosts: "{{ hostvars.localhost._gpu_rollout.queue | default('!all', true) }}"
  serial: "{{ hostvars.localhost._gpu_rollout.batches | default(1) }}"
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Change one batch
      ansible.builtin.include_role:
        name: slicewise.gpu.rollout
        tasks_from: batch

- name: Sum up
  hosts: "{{ query('slicewise.gpu.rollout', 'closing_hosts') }}"
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Sum up, even when every host has failed
      block:
        - name: Tie up loose ends
          ansible.builtin.include_role:
            name: slicewise.gpu.rollout
            tasks_from: sum_up
          when: lookup('slicewise.gpu.rollout', 'has_loose_ends')
      always:
        - name: Summary  # noqa: run-once[task]
          slicewise.gpu.rollout_summary:
          run_once: true
