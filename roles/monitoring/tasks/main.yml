---
- name: Check the request
  ansible.builtin.import_tasks: check.yml

- name: Read a server that is among the GPU hosts
  ansible.builtin.include_tasks: read.yml
  when: _monitoring_host is not defined and inventory_hostname in _monitoring_gpu_hosts

- name: Check the clock of a server that is not
  slicewise.gpu.clock_info:
    tolerance: "{{ monitoring_max_clock_skew }}"
  when: _monitoring_host is not defined

- name: Make the folders
  ansible.builtin.file:
    path: "{{ monitoring_dir }}/{{ item }}"
    state: directory
    mode: "0755"
  loop: [prometheus/rules, grafana/dashboards]

- name: Write the targets and the planned slices
  slicewise.gpu.monitoring_targets:
    path: "{{ monitoring_dir }}"
    hosts: "{{ lookup('ansible.builtin.template', 'hosts.json.j2') | string | from_yaml }}"
    keep: "{{ groups.all }}"
  register: _monitoring_targets

- name: Write the recording rules
  ansible.builtin.template:
    src: recording.yml.j2
    dest: "{{ monitoring_dir }}/prometheus/rules/recording.yml"
    mode: "0644"

- name: Write the alerts
  ansible.builtin.copy:
    src: alerts.yml
    dest: "{{ monitoring_dir }}/prometheus/rules/alerts.yml"
    mode: "0644"

- name: Write the dashboard
  ansible.builtin.copy:
    src: dashboard.json
    dest: "{{ monitoring_dir }}/grafana/dashboards/gpu.json"
    mode: "0644"

- name: Configure Prometheus and Grafana
  ansible.builtin.include_tasks: configure.yml
  when: monitoring_stack | bool

- name: Run Prometheus and Grafana
  ansible.builtin.include_tasks: start.yml
  when: monitoring_stack | bool and not ansible_check_mode
