---
prerun: false
dependency:
  name: galaxy
  enabled: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory/
scenario:
  test_sequence:
    - create
    - converge
    - idempotence
    - verify
    - destroy
