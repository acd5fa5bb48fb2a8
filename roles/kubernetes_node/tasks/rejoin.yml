---
- name: Let the operator's driver come back
  slicewise.gpu.kubernetes_node:
    step: rejoin
  timeout: "{{ _kubernetes_node_step_seconds }}"
  vars:
    _gpu_waits_for: the driver
