---
- name: Take the survey's answers
  ansible.builtin.import_playbook: answers.yml

- name: Show what apply would do
  ansible.builtin.import_playbook: slicewise.gpu.plan
