---
# A lost host must not end the run before the summary. Whether a host came through is settled by planning it again.
# A converged fleet loads no role, since that would cost as much as planning a host.
- name: Plan on every host
  hosts: &fleet "{{ gpu_hosts if gpu_hosts | default('', true) | string | trim else 'all' }}"
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Plan the MIG layout
      slicewise.gpu.mig_plan:
        from_variables: true
      register: _gpu_plan_mig
      # A hung driver sets its host aside, and does not hold up the fleet.
      timeout: 600
      ignore_errors: true

    # Skipping a task costs a process for each host, and this costs none.
    - name: End here on the hosts that chain no role
      ansible.builtin.meta: end_host
      when: not _gpu_plan_mig.chains | default(false)

    - name: Plan the chained roles
      ansible.builtin.include_role:
        name: slicewise.gpu.rollout
        tasks_from: plan_chained

- name: Decide
  hosts: *fleet
  gather_facts: false
  tasks:
    - name: Choose the hosts and the batches  # noqa: run-once[task]
      ansible.builtin.set_fact:
        _gpu_rollout: "{{ lookup('slicewise.gpu.rollout', 'triage') }}"
      run_once: true
      delegate_to: localhost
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
  hosts: *fleet
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Summary  # noqa: run-once[task]
      slicewise.gpu.rollout_summary:
      run_once: true
      register: _gpu_summary

    - name: End here when there is nothing to share, to save or to fail
      ansible.builtin.meta: end_play
      when: _gpu_summary.settled

    - name: Finish, and fail the hosts that are short of their layout
      ansible.builtin.include_role:
        name: slicewise.gpu.rollout
        tasks_from: finish
