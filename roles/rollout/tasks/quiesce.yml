---
- name: Stop the services
  ansible.builtin.import_tasks: stop_services.yml

- name: Look for jobs before anything is destroyed
  ansible.builtin.import_tasks: require_no_jobs.yml
