---
# It changes no device and reads its own work back, so it needs no other step of a roll-out.
- name: Bring Docker and the CDI spec in line
  ansible.builtin.import_tasks: sync.yml
