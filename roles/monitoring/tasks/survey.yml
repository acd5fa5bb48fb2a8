---
# Runs on each GPU host, and leaves in _monitoring_survey what the server needs to know of it.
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

- name: Work out the layout
  ansible.builtin.include_role:
    name: slicewise.gpu.mig
    tasks_from: plan
  vars:
    _mig_describe: true
    mig_on_busy: fail
  when: "'nvidia' in _monitoring_vendors"

- name: Say why the layout is not known
  ansible.builtin.debug:
    msg: "The slices that Prometheus expects here stay as they were. {{ _gpu_plan_mig.summary }}"
  when: not _monitoring_has_plan | bool

- name: Note the findings
  ansible.builtin.set_fact:
    _monitoring_survey:
      vendors: "{{ _monitoring_vendors }}"
      amd_exporter: "{{ _monitoring_amd.state | default('') == 'started' }}"
      has_plan: "{{ _monitoring_has_plan | bool }}"
      slices: "{{ dict(_planned | map(attribute='index') | map('string') | zip(_counts)) }}"
  vars:
    _planned: "{{ _gpu_plan_mig.planned_gpus | default([]) }}"
    _counts: "{{ _planned | map(attribute='mig.instances') | map('length') | list }}"
