---
# Decided in `hosts`, which sees extra vars and no inventory variables, just as the plays that follow do.
- name: Require gpu_hosts
  hosts: "{{ '!all' if gpu_hosts | default('', true) | string | trim else 'all' }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Refuse to choose the hosts  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: "{{ _gpu_hosts_missing }}"
      run_once: true
