---
- name: Pause again, for the way back
  slicewise.gpu.kubernetes_node:
    step: revert
  timeout: "{{ _kubernetes_node_step_seconds }}"
