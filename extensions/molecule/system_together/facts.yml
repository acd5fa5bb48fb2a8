---
- name: Count the AMD devices
  hosts: node1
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
        msg: "{{ user.stdout }} sees {{ amd_gpus | map(attribute='devices') | flatten | length }} AMD devices"
      vars:
        amd_gpus: "{{ ansible_facts.gpus | selectattr('vendor', 'eq', 'amd') }}"
