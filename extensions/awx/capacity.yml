---
- name: Take the survey's answers
  ansible.builtin.import_playbook: answers.yml

- name: Find the layouts that meet the demand
  ansible.builtin.import_playbook: slicewise.gpu.capacity

- name: Publish what it wrote
  ansible.builtin.import_playbook: publish.yml
  vars:
    _published: "{{ gpu_capacity_file | default('', true) | trim | default('gpu-capacity.yml', true) }}"
