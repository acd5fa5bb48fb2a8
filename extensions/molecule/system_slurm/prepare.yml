---
- name: Set up accounting, and leave slurmctld for the role to start
  hosts: head
  gather_facts: false
  tasks:
    - name: Start the database, slurmdbd and the accounts
      ansible.builtin.script: files/accounting.sh
      changed_when: true

- name: Install Slurm's NVML plugin
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Copy the plugin into place and start slurmd at later boots
      ansible.builtin.shell: cp -r /opt/slurm-nvml-plugin/usr/lib /usr && systemctl enable slurmd # noqa: command-instead-of-module
      changed_when: true
