---
# What every system scenario shares. run.py passes this file to Molecule and sets the variables.
prerun: false
dependency:
  enabled: false
ansible:
  cfg:
    defaults: # As in tests/ansible.cfg.
      callback_plugins: ${MOLECULE_PROJECT_DIRECTORY}/tests/callback_plugins
      internal_poll_interval: 0.01
  executor:
    args:
      ansible_playbook:
        - --inventory=${LAB_INVENTORY}
  playbooks:
    create: ../../../tests/system/molecule/create.yml
    destroy: ../../../tests/system/molecule/destroy.yml
verifier:
  # This verifier is pytest on the scenario's tests/ folder. The lab's own fixtures take Testinfra's place.
  name: testinfra
  options:
    connection: false
    ansible-inventory: false
    p: false
    durations: "10"
scenario:
  test_sequence:
    - create
    - converge
    - verify
    - destroy
