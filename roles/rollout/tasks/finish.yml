---
- name: Save the previous layouts as an inventory  # noqa: run-once[task]
  ansible.builtin.copy:
    content: "{{ {'all': {'hosts': _gpu_summary.ansible_stats.data.gpu_previous_layouts}} | to_nice_yaml(indent=2) }}"
    dest: "{{ gpu_rollback_file | trim | realpath }}"
    mode: "0644"
    backup: true
  run_once: true
  delegate_to: localhost
  vars:
    ansible_become: false
  when:
    - gpu_rollback_file | default('', true) | trim | length > 0
    - _gpu_summary.ansible_stats.data.gpu_previous_layouts | length > 0

- name: Give every Slurm host the final lines of the GPU nodes
  ansible.builtin.include_role:
    name: slicewise.gpu.slurm_gres
    tasks_from: share
  when: hostvars.localhost._gpu_rollout.shares and _gpu_plan_slurm.shares | default(false)

- name: Restore the services that a killed run left stopped on a host that got no turn
  slicewise.gpu.dcgm_service:
    state: restored
  when:
    - inventory_hostname in _gpu_summary.short
    - hostvars.localhost._gpu_rollout.may_change
    - "'services' in _gpu_plan_mig.drift | default([])"

- name: Fail the hosts that are short of their layout
  ansible.builtin.fail:
    msg: "{{ _gpu_summary.short[inventory_hostname] }}"
  when: inventory_hostname in _gpu_summary.short
