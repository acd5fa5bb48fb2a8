---
- name: Take the survey's answers
  ansible.builtin.import_playbook: answers.yml

- name: Write the report
  ansible.builtin.import_playbook: slicewise.gpu.report

- name: Keep what it wrote
  ansible.builtin.import_playbook: keep.yml
  vars:
    _kept: "{{ gpu_report_dir | default('', true) | trim | default('gpu-report', true) | expanduser | realpath }}/"
