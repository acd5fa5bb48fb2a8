---
- name: Test the GPU, and write the result whatever it is
  block:
    - name: Run the trials
      ansible.builtin.import_tasks: reach.yml
      vars:
        _gpu_selftest_state: tested
  always:
    - name: Write the result
      slicewise.gpu.gpu_selftest_report:
        step: write
        path: "{{ gpu_selftest_file | default(omit) }}"
      when: _gpu_selftest_tried is defined
