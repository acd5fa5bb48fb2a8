---
- name: Take the survey's answers
  ansible.builtin.import_playbook: answers.yml

- name: Put the previous layouts back
  ansible.builtin.import_playbook: slicewise.gpu.rollback
