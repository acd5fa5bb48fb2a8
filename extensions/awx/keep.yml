---
# `_kept` is a file or a folder. With a slash at its end, it is the folder's contents.
- name: Keep the files, which would end with the job
  # The playbook's own hosts, since the first of them decides where it has written.
  hosts: >-
    {{ gpu_hosts | default('', true) | trim | default('all', true)
       if gpu_survey_report_host | default('', true) | trim else '!all' }}
  gather_facts: false
  any_errors_fatal: true
  vars:
    _report_host: "{{ gpu_survey_report_host | trim }}"
  tasks:
    - name: Require a host of the inventory  # noqa: run-once[task]
      ansible.builtin.assert:
        that: _report_host in groups.all
        fail_msg: The inventory has no host {{ _report_host }} to keep the files.
        quiet: true
      run_once: true

    - name: Copy the files  # noqa: run-once[task]
      ansible.builtin.copy:
        src: "{{ _kept }}"
        dest: "{{ hostvars[_report_host].gpu_report_keep_dir | default('/var/lib/slicewise-report') }}/"
        mode: "0644"
        directory_mode: "0755"
      delegate_to: "{{ _report_host }}"
      run_once: true
