---
- name: Read every host
  ansible.builtin.import_tasks: read.yml

- name: Read the host's CPUs, memory and schedulers
  slicewise.gpu.gpu_host_info:
  register: _fleet_host
  when: _fleet_facts.ansible_facts.gpus | default([]) | length > 0

- name: Choose whom to ask for history  # noqa: run-once[task]
  slicewise.gpu.fleet_advice:
    step: sources
    path: "{{ gpu_advise_dir }}"
  run_once: true
  register: _fleet_sources

# The last task says what could not be read. Without ignore_errors, an unreachable delegate ends a run_once task's play.
- name: Read the past jobs from Slurm  # noqa: run-once[task]
  slicewise.gpu.slurm_jobs_info: &jobs
    days: "{{ _fleet_sources.days }}"
    config_dir: "{{ _fleet_sources.slurm.config_dir }}"
    bin_dir: "{{ _fleet_sources.slurm.bin_dir }}"
  delegate_to: "{{ _fleet_sources.slurm.host | default('localhost') }}"
  run_once: true
  register: _fleet_slurm
  failed_when: false
  ignore_errors: true
  when: _fleet_sources.slurm | length > 0

- name: Read them on a node, if the controller is unreachable  # noqa: run-once[task]
  slicewise.gpu.slurm_jobs_info: *jobs
  delegate_to: "{{ _fleet_sources.slurm.node | default('localhost') }}"
  run_once: true
  register: _fleet_slurm_on_node
  failed_when: false
  ignore_errors: true
  when: _fleet_slurm is unreachable

- name: Read the devices' use on the monitoring server  # noqa: run-once[task]
  slicewise.gpu.prometheus_use_info:
    url: "{{ _fleet_sources.monitoring.url }}"
    days: "{{ _fleet_sources.days }}"
  delegate_to: "{{ _fleet_sources.monitoring.host | default('localhost') }}"
  run_once: true
  register: _fleet_monitoring
  failed_when: false
  ignore_errors: true
  when: _fleet_sources.monitoring | length > 0

- name: Write the advice  # noqa: run-once[task]
  slicewise.gpu.fleet_advice:
    path: "{{ gpu_advise_dir }}"
  run_once: true
