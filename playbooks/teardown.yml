---
- name: Require gpu_hosts
  ansible.builtin.import_playbook: common/require_hosts.yml
  vars:
    _gpu_hosts_missing: Name the hosts to tear down with `-e gpu_hosts=PATTERN`. Write `gpu_hosts=all` to mean every host.

- name: Return the hosts to whole GPUs
  ansible.builtin.import_playbook: apply.yml
  vars:
    _gpu_policy: teardown
