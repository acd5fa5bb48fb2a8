---
- name: Give the hosts their previous layouts for this run
  hosts: "{{ gpu_hosts if gpu_hosts | default('', true) | string | trim else 'all' }}"
  gather_facts: false
  any_errors_fatal: true
  vars:
    _gpu_run_to_undo: "{{ gpu_rollback_run | default('', true) | string | trim | lower }}"
  tasks:
    - name: Ask the host what the run has changed
      slicewise.gpu.gpu_history:
        undo: "{{ _gpu_run_to_undo }}"
      register: _gpu_history
      when: _gpu_run_to_undo | length > 0
      timeout: 600
      # A host that cannot be read fails at the end, and the others go back.
      failed_when: false
      ignore_unreachable: true

    - name: Find the layouts from before the run  # noqa: run-once[task]
      slicewise.gpu.rollback_plan:
        run: "{{ _gpu_run_to_undo }}"
        published: "{{ gpu_previous_layouts | default(none) }}"
      run_once: true
      register: _gpu_way_back

    - name: Set the host's variables  # noqa: var-naming[no-jinja]
      ansible.builtin.set_fact:
        "{{ item.key }}": "{{ item.value }}"
      loop: "{{ _gpu_way_back.layouts[inventory_hostname] | default({}) | dict2items }}"
      loop_control:
        label: "{{ item.key }}"

    - name: Leave alone what the earlier run did not change
      ansible.builtin.set_fact:
        _gpu_overrides: "{{ _gpu_way_back.layouts[inventory_hostname] | default({}) | list }}"
        _gpu_rollback_refusal: "{{ _gpu_way_back.refusals[inventory_hostname] | default('') }}"
        _gpu_unstored: "{{ _gpu_way_back.unstored[inventory_hostname] | default({}) }}"

    - name: Go on without the GPUs that have died since
      ansible.builtin.set_fact:
        gpu_exclude: "{{ [gpu_exclude | default([], true)] | flatten + _gpu_way_back.dead[inventory_hostname] }}"
      when: _gpu_way_back.dead[inventory_hostname] | default([]) | length > 0

    - name: Leave out every other host  # noqa: run-once[task]
      ansible.builtin.set_fact:
        _gpu_rollback: {hosts: "{{ ansible_play_hosts_all | select('in', _gpu_way_back.layouts) | list }}"}
      run_once: true
      delegate_to: "{{ hostvars.localhost.inventory_hostname }}"
      delegate_facts: true

- name: Go back
  ansible.builtin.import_playbook: apply.yml
  vars:
    _gpu_policy: rollback
