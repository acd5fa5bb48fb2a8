---
- name: Take the survey's answers
  ansible.builtin.import_playbook: answers.yml

- name: Return the hosts to whole GPUs
  ansible.builtin.import_playbook: slicewise.gpu.teardown
