---
# Decided in `hosts`, which sees extra vars and no inventory variables, just as the plays that follow do.
- name: Insist on gpu_hosts
  hosts: "{{ '!all' if gpu_hosts | default('', true) | string | trim else 'all' }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Refuse to maintain every host by default  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: Name the hosts to maintain with `-e gpu_hosts=PATTERN`. Write `gpu_hosts=all` to mean every host.
      run_once: true

- name: Maintain the hosts
  ansible.builtin.import_playbook: apply.yml
  vars:
    _gpu_policy: maintain
