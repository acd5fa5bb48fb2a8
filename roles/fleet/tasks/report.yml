---
- name: Read every host
  ansible.builtin.import_tasks: read.yml
  vars:
    _fleet_policy: report

- name: Write the report  # noqa: run-once[task]
  slicewise.gpu.fleet_report:
    path: "{{ gpu_report_dir }}"
  run_once: true
