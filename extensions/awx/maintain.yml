---
- name: Take the survey's answers
  ansible.builtin.import_playbook: answers.yml

- name: Maintain the hosts
  ansible.builtin.import_playbook: slicewise.gpu.maintain
