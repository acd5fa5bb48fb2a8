---
# Each play takes its hosts from the one before, so a pass with nothing to do contacts no GPU host.
- name: Find the hosts that follow demand
  hosts: "{{ gpu_hosts if gpu_hosts | default('', true) | string | trim else 'all' }}"
  gather_facts: false
  strategy: linear
  any_errors_fatal: true
  tasks:
    - name: Begin the pass
      ansible.builtin.import_role:
        name: slicewise.gpu.fleet
        tasks_from: rebalance_step
      vars:
        _fleet_step: begin

- name: Read the waiting jobs
  hosts: "{{ hostvars.localhost._gpu_pass.queue_hosts | default('!all', true) }}"
  gather_facts: false
  ignore_unreachable: true
  strategy: linear
  tasks:
    - name: Ask the schedulers
      ansible.builtin.import_role:
        name: slicewise.gpu.fleet
        tasks_from: rebalance_queues

- name: Read the hosts that could serve them
  hosts: "{{ hostvars.localhost._gpu_pass.to_read | default('!all', true) }}"
  gather_facts: false
  ignore_unreachable: true
  strategy: linear
  tasks:
    - name: Read the hosts, and plan
      ansible.builtin.import_role:
        name: slicewise.gpu.fleet
        tasks_from: rebalance_hosts

- name: Reshape
  ansible.builtin.import_playbook: apply.yml
  vars:
    _gpu_policy: rebalance
