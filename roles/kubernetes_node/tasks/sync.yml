---
- name: Resume what was paused, and confirm that the node offers its devices
  slicewise.gpu.kubernetes_node:
    step: sync
  timeout: "{{ _kubernetes_node_step_seconds }}"
  vars:
    _gpu_waits_for: the node to offer its devices
