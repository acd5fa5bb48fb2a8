---
- name: Check the monitoring servers
  hosts: "{{ monitoring_group | default('monitoring') }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Check the password and Docker
      ansible.builtin.import_role:
        name: slicewise.gpu.monitoring
        tasks_from: check

    - name: Note that the server takes part
      ansible.builtin.set_fact:
        _monitoring_takes_part: true

- name: Set up DCGM and its exporter
  hosts: "{{ gpu_hosts if gpu_hosts | default('', true) | string | trim else 'all' }}"
  gather_facts: false
  tasks:
    - name: Require a monitoring server
      ansible.builtin.assert:
        that: groups[monitoring_group | default('monitoring')] | default([]) | length > 0
        fail_msg: >-
          Put the host that is to run Prometheus and Grafana, or to receive their files, in the inventory group
          {{ monitoring_group | default('monitoring') }}.
        quiet: true
      run_once: true # noqa: run-once[task]

    - name: Refuse a limit that leaves the servers out
      ansible.builtin.assert:
        that: _servers | map('extract', hostvars) | selectattr('_monitoring_takes_part', 'defined') | list | length > 0
        fail_msg: Prometheus would not learn of these hosts. Add {{ _servers | join(',') }} to --limit.
        quiet: true
      vars:
        _servers: "{{ groups[monitoring_group | default('monitoring')] }}"
      run_once: true # noqa: run-once[task]

    - name: Read the host
      ansible.builtin.import_role:
        name: slicewise.gpu.monitoring
        tasks_from: read

    - name: Install DCGM
      ansible.builtin.include_role:
        name: slicewise.gpu.dcgm
      when: "'nvidia' in _monitoring_host.vendors"

- name: Set up Prometheus and Grafana
  hosts: "{{ monitoring_group | default('monitoring') }}"
  gather_facts: false
  roles:
    - slicewise.gpu.monitoring
