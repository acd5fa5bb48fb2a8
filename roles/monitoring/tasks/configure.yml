---
- name: Make the stack's folders
  ansible.builtin.file:
    path: "{{ monitoring_dir }}/{{ item.key }}"
    state: directory
    mode: "{{ item.value }}"
  loop: "{{ _modes | dict2items }}"
  vars:
    _modes: {grafana/provisioning/datasources: "0755", grafana/provisioning/dashboards: "0755", secrets: "0700"}

- name: Write Grafana's password
  ansible.builtin.copy:
    content: "{{ _monitoring_password }}\n"
    dest: "{{ monitoring_dir }}/secrets/grafana_password"
    owner: "472" # Grafana's user inside its image
    mode: "0400"
  no_log: true
  diff: false

- name: Provision the data source and the dashboard
  ansible.builtin.copy:
    content: "{{ _monitoring_provisioning[item] | to_nice_json }}\n"
    dest: "{{ monitoring_dir }}/grafana/provisioning/{{ item }}/slicewise.yml"
    mode: "0644"
  loop: [datasources, dashboards]

- name: Configure Prometheus and Compose
  ansible.builtin.template:
    src: "{{ item | basename }}.j2"
    dest: "{{ monitoring_dir }}/{{ item }}"
    mode: "0644"
  loop: [prometheus/prometheus.yml, compose.yml]
