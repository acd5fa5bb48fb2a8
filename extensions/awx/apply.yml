---
- name: Take the survey's answers
  ansible.builtin.import_playbook: answers.yml

- name: Give the hosts their layouts
  ansible.builtin.import_playbook: slicewise.gpu.apply
