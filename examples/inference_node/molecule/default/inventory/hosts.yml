---
simulated:
  hosts:
    node1:
      cards: [a100-80gb, h200]
  vars:
    simulator_folder: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY', default=undef()) }}"
    simulator_host: "{{ simulator_folder }}/hosts/{{ inventory_hostname }}"
    gpusim: [gpusim, --state, "{{ simulator_host }}"]
    ansible_connection: local
    ansible_become: false
    ansible_pipelining: true
    # This Python loads the simulator in place of the driver.
    ansible_python_interpreter: "{{ simulator_host }}/python"
