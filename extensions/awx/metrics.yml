---
- name: Take the survey's answers
  ansible.builtin.import_playbook: answers.yml

- name: Sample the GPUs
  ansible.builtin.import_playbook: slicewise.gpu.metrics

- name: Keep what it wrote
  ansible.builtin.import_playbook: keep.yml
  vars:
    _kept: "{{ gpu_metrics_file | default('', true) | trim | default('gpu-metrics.csv', true) | expanduser | realpath }}"
