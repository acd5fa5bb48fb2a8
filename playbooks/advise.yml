---
- name: Advise on layouts from the fleet's history
  hosts: "{{ gpu_hosts if gpu_hosts | default('', true) | string | trim else 'all' }}"
  gather_facts: false
  ignore_unreachable: true
  strategy: linear  # The last task needs every host's results.
  tasks:
    - name: Read the hosts and their history, and write the advice
      ansible.builtin.import_role:
        name: slicewise.gpu.fleet
        tasks_from: advise
