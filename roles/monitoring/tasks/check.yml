---
- name: Check what the stack needs
  when: monitoring_stack | bool
  block:
    - name: Require a password for Grafana
      ansible.builtin.assert:
        that:
          - _monitoring_password | length >= 8
          - _monitoring_password.splitlines() | length == 1
        fail_msg: >-
          Set monitoring_grafana_password to one line of 8 characters or more, from a vault. There is no default.
        quiet: true

    - name: Look for Docker Compose
      ansible.builtin.command:
        argv: [docker, compose, ls]
      check_mode: false
      register: _monitoring_docker
      changed_when: false
      failed_when: false

    - name: Require Docker Compose
      ansible.builtin.fail:
        msg: >-
          The stack needs root and a running Docker with the Compose plugin:
          {{ _monitoring_docker.stderr | default('') or _monitoring_docker.msg }}.
          For a Prometheus of your own, set `monitoring_stack: false`.
      when: _monitoring_docker.rc | default(1) != 0
