---
# Runs on each GPU host, and leaves in _monitoring_host what the server needs to know of it.
- name: Find the GPUs
  slicewise.gpu.gpu_facts:

- name: Check the clock
  slicewise.gpu.clock_info:
    tolerance: "{{ monitoring_max_clock_skew }}"

- name: Note the vendors
  ansible.builtin.set_fact:
    # A broken driver keeps its host among the targets.
    _monitoring_vendors: "{{ (ansible_facts.gpus + ansible_facts.gpu_errors) | map(attribute='vendor') | unique | sort }}"

- name: Look for AMD's exporter
  ansible.builtin.wait_for:
    port: "{{ monitoring_amd_exporter_port }}"
    timeout: 2
  check_mode: false
  register: _monitoring_amd
  failed_when: false
  when: "'amd' in _monitoring_vendors"

- name: Find the slices to expect
  ansible.builtin.import_tasks: layout.yml
  when: "'nvidia' in _monitoring_vendors"

- name: Keep what was read
  ansible.builtin.set_fact:
    _monitoring_host:
      vendors: "{{ _monitoring_vendors }}"
      amd_exporter: "{{ _monitoring_amd.state | default('') == 'started' }}"
      has_plan: "{{ _monitoring_has_plan | bool }}"
      slices: "{{ _monitoring_slices }}"
      names: "{{ _monitoring_names }}"
