---
- name: Stop AMD's exporter
  slicewise.gpu.dcgm_service:
    state: stopped
    units: "{{ amd_partition_services | default(['amd-metrics-exporter', 'gpuagent']) or [] }}"
