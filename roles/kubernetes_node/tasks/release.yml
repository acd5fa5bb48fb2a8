---
- name: Give the node back
  slicewise.gpu.kubernetes_node:
    step: release
  timeout: "{{ _kubernetes_node_step_seconds }}"
