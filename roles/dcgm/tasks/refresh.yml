---
- name: Follow a repartition that was made without the roles
  ansible.builtin.import_tasks: sync.yml
