---
- name: Give the host two simulated MI300X
  hosts: instinct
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
