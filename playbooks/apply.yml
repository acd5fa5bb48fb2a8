---
# The other playbooks of the roll-out import this one with their own `_gpu_policy`.
# docs/architecture.md follows one host through these plays.
- name: Plan on every host
  hosts: &fleet "{{ query('slicewise.gpu.rollout', 'hosts') }}"
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Plan every participant
      ansible.builtin.import_role:
        name: slicewise.gpu.rollout
        tasks_from: plan_all
      vars:
        _rollout_ends_play: true

- name: Decide
  hosts: *fleet
  gather_facts: false
  tasks:
    - name: Choose the hosts and the batches  # noqa: run-once[task]
      ansible.builtin.set_fact:
        _gpu_rollout: "{{ lookup('slicewise.gpu.rollout', 'decision') }}"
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
        - name: Take the final steps
          ansible.builtin.include_role:
            name: slicewise.gpu.rollout
            tasks_from: sum_up
          when: lookup('slicewise.gpu.rollout', 'needs_final_steps')
      always:
        - name: Summary  # noqa: run-once[task]
          slicewise.gpu.rollout_summary:
          run_once: true
