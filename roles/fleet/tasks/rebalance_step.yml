---
- name: Take the pass one step further  # noqa: run-once[task]
  slicewise.gpu.rebalance_plan:
    step: "{{ _fleet_step }}"
  run_once: true
  register: _fleet_pass

- name: Keep what the next play needs  # noqa: run-once[task] var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    _gpu_pass: "{{ _fleet_pass.state }}"
  run_once: true
  # An inventory may list the controller under another name, as 127.0.0.1.
  delegate_to: "{{ hostvars.localhost.inventory_hostname }}"
  delegate_facts: true
