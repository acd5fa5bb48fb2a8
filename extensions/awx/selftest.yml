---
- name: Take the survey's answers
  ansible.builtin.import_playbook: answers.yml

- name: Check the collection's assumptions on one GPU
  ansible.builtin.import_playbook: slicewise.gpu.selftest

- name: Publish what it wrote
  ansible.builtin.import_playbook: publish.yml
  vars:
    _published: "{{ gpu_selftest_file | default('', true) | trim | default('gpu-selftest.json', true) }}"
