---
- name: Include the site's task file
  ansible.builtin.include_tasks:
    file: "{{ _rollout_site_file | trim | realpath }}"
    apply:
      # A drain that never ran must not pass for one that did.
      ignore_unreachable: false
      vars:
        gpu_disruptive: "{{ _gpu_outcome.disruptive }}"
  when: _rollout_site_file | default('', true) | trim | length > 0
