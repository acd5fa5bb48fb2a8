---
- name: Give the node two simulated MI300X and what Slurm needs
  hosts: node1
  gather_facts: false
  vars:
    sources: "{{ playbook_dir }}/../../../tests"
    scratch: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
  tasks:
    - name: Build the shim, and pack it with the simulator  # noqa: command-instead-of-module
      ansible.builtin.shell:
        cmd: >-
          mkdir -p {{ scratch | quote }} &&
          {{ ansible_playbook_python | quote }} -c 'import amdsim, sys; amdsim.build_shim(sys.argv[1])' {{ scratch | quote }} &&
          tar -cf {{ scratch | quote }}/amdsim.tar --exclude=__pycache__ amdsim -C {{ scratch | quote }} amdsim.so
        chdir: "{{ sources }}"
      delegate_to: localhost
      vars:
        ansible_become: false
      changed_when: true

    - name: Install them
      ansible.builtin.unarchive:
        src: "{{ scratch }}/amdsim.tar"
        dest: /usr/lib/python3/dist-packages

    - name: Power the GPUs on
      ansible.builtin.command: amdsim install
      changed_when: true

    - name: Install Slurm's NVML plugin, and start slurmd at later boots  # noqa: command-instead-of-module
      ansible.builtin.shell: cp -r /opt/slurm-nvml-plugin/usr/lib /usr && systemctl enable slurmd
      changed_when: true

- name: Cut the Slurm scenario's cluster down to one node and no accounting
  hosts: all
  gather_facts: false
  vars:
    ansible_python_interpreter: /usr/bin/python3
  tasks:
    - name: Edit slurm.conf, and make the file that it includes  # noqa: command-instead-of-module
      ansible.builtin.shell:
        cmd: sed -i '/^AccountingStorage/d; s/node\[1-2\]/node1/' slurm.conf && touch slicewise.conf
        chdir: /etc/slurm
      changed_when: true
