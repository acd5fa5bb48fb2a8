---
- name: Show what apply would do
  ansible.builtin.import_playbook: apply.yml
  vars:
    _gpu_policy: plan

- name: Fail a drift check or a review that has matched no host
  hosts: "{{ '!all' if hostvars.localhost._gpu_rollout is defined else 'all,localhost' }}"
  gather_facts: false
  tasks:
    - name: Say that nothing was checked  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: Nothing was checked, since no host matches {{ gpu_hosts | default('all', true) }}. Correct `gpu_hosts` or the inventory.
      run_once: true
      when: gpu_fail_on_drift | default(false) | trim | bool or gpu_plan_file | default('', true) | trim | length > 0
