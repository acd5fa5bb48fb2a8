---
- name: Sample DCGM's fields into one CSV file
  hosts: "{{ gpu_hosts if gpu_hosts | default('', true) | string | trim else 'all' }}"
  gather_facts: false
  tasks:
    - name: Find the GPUs
      slicewise.gpu.gpu_facts:

    - name: Sample each GPU and slice
      slicewise.gpu.dcgm_metrics_info:
        fields: "{{ gpu_metrics_fields | default(omit, true) }}"
        samples: "{{ omit if gpu_metrics_samples | default('') == '' else gpu_metrics_samples }}"
        interval: "{{ omit if gpu_metrics_interval | default('') == '' else gpu_metrics_interval }}"
      register: _gpu_metrics
      when: "'nvidia' in (ansible_facts.gpus + ansible_facts.gpu_errors) | map(attribute='vendor')"

    - name: Save the samples of the hosts that answered # noqa: run-once[task]
      run_once: true
      vars:
        _results: "{{ dict(ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, '_gpu_metrics'))) }}"
        _sampled: "{{ _results | dict2items | selectattr('value.samples', 'defined') | items2dict }}"
      block:
        - name: Refuse to write an empty file
          ansible.builtin.assert:
            that: _sampled | length > 0
            fail_msg: No host with an NVIDIA GPU was sampled, so no file is written.
            quiet: true

        - name: Write the file on the controller
          ansible.builtin.copy:
            content: "{{ _sampled | slicewise.gpu.dcgm_csv }}"
            dest: "{{ gpu_metrics_file | default('', true) | trim | default('gpu-metrics.csv', true) | expanduser | realpath }}"
            mode: "0644"
          delegate_to: localhost
          diff: false
          vars:
            ansible_connection: local
            ansible_python_interpreter: "{{ ansible_playbook_python }}"
            ansible_become: false
