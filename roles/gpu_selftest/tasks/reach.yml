---
- name: Work with the services out of the way
  block:
    - name: Stop the services that hold the GPUs
      ansible.builtin.import_role:
        name: slicewise.gpu.mig
        tasks_from: stop_services

    - name: Have the GPU {{ _gpu_selftest_state }}
      slicewise.gpu.gpu_selftest:
        state: "{{ _gpu_selftest_state }}"
      register: _gpu_selftest_tried
      timeout: 0  # The module keeps gpu_change_timeout itself.

    - name: Count a lost connection as a failure
      ansible.builtin.fail:
        msg: "Lost the connection during the selftest. Run it again: {{ _gpu_selftest_tried.msg }}"
      when: _gpu_selftest_tried is unreachable
  always:
    - name: Restore the services
      slicewise.gpu.dcgm_service:
        state: restored
