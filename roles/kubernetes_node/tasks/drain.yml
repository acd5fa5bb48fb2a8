---
- name: Taint the node, and pause what holds its GPUs
  slicewise.gpu.kubernetes_node:
    step: drain
  timeout: "{{ _kubernetes_node_step_seconds }}"
  vars:
    _gpu_waits_for: the device plugin and the other GPU daemons to stop
