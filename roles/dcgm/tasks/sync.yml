---
- name: Refresh DCGM's groups and the exporter
  slicewise.gpu.dcgm_refresh:
    timeout: "{{ dcgm_exporter_timeout }}"
  register: _dcgm_refresh

- name: Tell Prometheus which slices to expect
  ansible.builtin.include_role:
    name: slicewise.gpu.monitoring
    tasks_from: expect
  when: _dcgm_refresh.managed and groups[monitoring_group | default('monitoring')] | default([]) | length > 0
