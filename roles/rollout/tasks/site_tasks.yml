---
- name: Keep the turn, since the site's tasks may call a role that takes one of its own
  ansible.builtin.set_fact:
    _rollout_outer_turn: "{{ _gpu_turn }}"
    _rollout_site_step: "{{ _gpu_step }}"

- name: Run the site's tasks
  block:
    - name: Include the site's task file
      ansible.builtin.include_tasks:
        file: "{{ _rollout_site_step.site_file | expanduser | realpath }}"
        apply:
          # A drain that never ran must not pass for one that did.
          ignore_unreachable: false
          vars:
            gpu_disruptive: "{{ _rollout_site_step.disruptive }}"
            _rollout_in_site_tasks: true
  always:
    - name: Take up the turn again  # noqa: var-naming[no-role-prefix]
      ansible.builtin.set_fact:
        _gpu_turn: "{{ _rollout_outer_turn }}"
