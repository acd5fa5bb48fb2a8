---
- name: Keep the host's progress, since the site's tasks may call a role that has its own
  ansible.builtin.set_fact:
    _rollout_outer_progress: "{{ _gpu_progress }}"
    _rollout_site: {file: "{{ _gpu_site_file | default(_gpu_step.site_file) }}", disruptive: "{{ _gpu_step.disruptive }}"}

- name: Run the site's tasks
  block:
    - name: Include the site's task file
      ansible.builtin.include_tasks:
        file: "{{ _rollout_site.file | expanduser | realpath }}"
        apply:
          timeout: 0
          vars:
            gpu_disruptive: "{{ _rollout_site.disruptive }}"
            _rollout_in_site_tasks: true
  always:
    - name: Take up the host's progress again  # noqa: var-naming[no-role-prefix]
      ansible.builtin.set_fact:
        _gpu_progress: "{{ _rollout_outer_progress }}"
