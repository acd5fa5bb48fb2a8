---
- name: Find the GPUs
  slicewise.gpu.gpu_facts:

- name: Sample each GPU and slice
  slicewise.gpu.dcgm_metrics_info:
    fields: "{{ gpu_metrics_fields | default(omit, true) }}"
    samples: "{{ omit if gpu_metrics_samples | default('') == '' else gpu_metrics_samples }}"
    interval: "{{ omit if gpu_metrics_interval | default('') == '' else gpu_metrics_interval }}"
  register: _fleet_metrics
  when: "'nvidia' in (ansible_facts.gpus + ansible_facts.gpu_errors) | map(attribute='vendor')"

- name: Save the samples of the hosts that answered # noqa: run-once[task]
  run_once: true
  vars:
    _results: "{{ dict(ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, '_fleet_metrics'))) }}"
    _sampled: "{{ _results | dict2items | selectattr('value.samples', 'defined') | items2dict }}"
    _file: "{{ gpu_metrics_file | default('', true) | trim | default('gpu-metrics.csv', true) | expanduser | realpath }}"
  block:
    - name: Refuse to write an empty file
      ansible.builtin.assert:
        that: _sampled | length > 0
        fail_msg: No host with an NVIDIA GPU was sampled, so no file is written.
        quiet: true

    - name: Write the file on the controller
      ansible.builtin.copy:
        content: "{{ _sampled | slicewise.gpu.dcgm_csv }}"
        dest: "{{ _file }}"
        mode: "0644"
      delegate_to: localhost
      diff: false
      changed_when: false  # Ansible would count it as a change of the first host.
      vars:
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
        ansible_become: false

    - name: Say where the file is
      ansible.builtin.debug:
        msg: "{{ 'Check mode: nothing was written to' if ansible_check_mode else 'The samples are in' }} {{ _file }}"
