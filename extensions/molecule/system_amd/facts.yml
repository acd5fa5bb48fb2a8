---
- name: Count the devices
  hosts: instinct
  gather_facts: false
  tasks:
    - name: Gather GPU facts
      slicewise.gpu.gpu_facts:

    - name: Ask who did that
      ansible.builtin.command: id -un
      register: user
      changed_when: false

    - name: Tell
      ansible.builtin.debug:
        msg: "{{ user.stdout }} sees {{ ansible_facts.gpus | map(attribute='devices') | flatten | length }} devices"
