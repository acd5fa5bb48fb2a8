---
- name: Require gpu_hosts
  ansible.builtin.import_playbook: common/require_hosts.yml
  vars:
    _gpu_hosts_missing: Name the host to test with `-e gpu_hosts=HOST`, and its GPU with `-e gpu_selftest_gpu=INDEX`.

- name: Look at the host as it stands
  hosts: "{{ gpu_hosts if gpu_hosts | default('', true) | string | trim else '!all' }}"
  gather_facts: false
  any_errors_fatal: true
  vars:
    _gpu_policy: before selftest
  tasks:
    - name: Refuse more than one host  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: "`gpu_hosts` matches {{ ansible_play_hosts_all | length }} hosts, and the selftest takes one. Name it."
      run_once: true
      when: ansible_play_hosts_all | length > 1

    - name: Plan every participant
      ansible.builtin.import_role:
        name: slicewise.gpu.rollout
        tasks_from: plan_all

    - name: Refuse a host that cannot be tested, or in check mode write what was observed
      slicewise.gpu.gpu_selftest_report:
        step: check
        path: "{{ gpu_selftest_file | default(omit) }}"

    - name: Hand the host to the roll-out
      ansible.builtin.set_fact:
        _gpu_selftest: {hosts: "{{ [] if ansible_check_mode else [inventory_hostname] }}"}
      delegate_to: "{{ hostvars.localhost.inventory_hostname }}"
      delegate_facts: true

- name: Test the GPU
  ansible.builtin.import_playbook: apply.yml
  vars:
    _gpu_policy: selftest
