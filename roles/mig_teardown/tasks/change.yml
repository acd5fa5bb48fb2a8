---
- name: Tear down with the services out of the way
  block:
    - name: Remove the boot unit
      slicewise.gpu.mig_boot:
        state: absent
      register: _mig_teardown_unit

    - name: Remove the slices
      ansible.builtin.include_tasks: slices.yml
      when: _gpu_plan_mig.disruptive
  always:
    - name: Restore the services
      slicewise.gpu.dcgm_service:
        state: restored
