---
- name: Publish the file `_published`, which would end with the job
  hosts: "{{ gpu_hosts | default('', true) | trim | default('all', true) }}"
  gather_facts: false
  tasks:
    - name: Make its text the artifact gpu_file  # noqa: run-once[task]
      ansible.builtin.set_stats:
        data:
          gpu_file: "{{ lookup('ansible.builtin.file', _published | expanduser | realpath, rstrip=false) }}"
        aggregate: false
      run_once: true
      when: not ansible_check_mode
