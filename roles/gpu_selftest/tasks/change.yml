---
- name: Test the GPU, and write the result whatever it is
  block:
    - name: Work with the services out of the way
      block:
        - name: Stop the services that hold the GPUs
          ansible.builtin.import_role:
            name: slicewise.gpu.rollout
            tasks_from: stop_services

        - name: Run the trials
          slicewise.gpu.gpu_selftest:
            state: tested
          register: _gpu_selftest_tried
          timeout: 0  # The module keeps gpu_change_timeout itself.
      always:
        - name: Restore the services
          slicewise.gpu.dcgm_service:
            state: restored
  always:
    - name: Write the result
      slicewise.gpu.gpu_selftest_report:
        step: write
        path: "{{ gpu_selftest_file | default(omit) }}"
      when: _gpu_selftest_tried is defined
