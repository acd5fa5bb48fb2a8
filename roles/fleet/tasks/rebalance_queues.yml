---
- name: Read the queue of each cluster that this host speaks for
  ansible.builtin.include_role:
    name: "{{ _fleet_cluster.role }}"
    tasks_from: queue
    apply:
      # The next step says which queue is missing.
      ignore_errors: true
      timeout: 600
  loop: "{{ hostvars.localhost._gpu_pass.clusters[inventory_hostname] | default([]) }}"
  loop_control:
    loop_var: _fleet_cluster
    label: "{{ _fleet_cluster.name }}"

- name: Choose the hosts to read
  ansible.builtin.import_tasks: rebalance_step.yml
  vars:
    _fleet_step: choose
