---
- name: Put back what is lost, with the services out of the way
  block:
    - name: Put back what is lost
      ansible.builtin.import_tasks: restore_gpus.yml
  always:
    - name: Restore the services
      slicewise.gpu.dcgm_service:
        state: restored
      when: _rollout_lost.parts | default([]) | length > 0
