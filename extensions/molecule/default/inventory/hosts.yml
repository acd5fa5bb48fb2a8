---
simulated:
  vars:
    simulator_source: "{{ inventory_dir }}/../../../../tests/simulator"
    simulator_folder: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY', default=undef()) }}"
    simulator_host: "{{ simulator_folder }}/hosts/{{ inventory_hostname }}"
    gpusim: ["{{ ansible_playbook_python }}", -m, gpusim, --state, "{{ simulator_host }}"]
    ansible_connection: local
    ansible_pipelining: true
    ansible_python_interpreter: "{{ simulator_host }}/python"
    mig_services: []
    mig_persist: false
  hosts:
    ampere:
      cards: [a100-80gb, a30]
      # The job on the 1g at 5 must outlive the change.
      set_up: [[seed, "0", 1g@0, 2g@2, 1g@5], [start-job, "0", start=5]]
      mig_layout:
        - instances: {3g: 1, 1g: 3}
        - {model: "*A30*", instances: {2g: 2}}
      expected_layouts:
        - [3g.40gb@0, 1g.10gb@4, 1g.10gb@5, 1g.10gb@6]
        - [2g.12gb@0, 2g.12gb@2]
      expected_writes: 15
    hopper:
      cards: [l40s, h200]
      set_up: []
      mig_layout: {1c.3g.71gb: 3, 4g: 1}
      expected_layouts:
        - null
        - [4g.71gb@0, "3g.71gb@4:1c,1c,1c"]
      expected_writes: 7
