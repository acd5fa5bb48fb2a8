---
- name: Sample DCGM's fields into one CSV file
  hosts: "{{ gpu_hosts if gpu_hosts | default('', true) | string | trim else 'all' }}"
  gather_facts: false
  tasks:
    - name: Sample the hosts, and write the file
      ansible.builtin.import_role:
        name: slicewise.gpu.fleet
        tasks_from: metrics
