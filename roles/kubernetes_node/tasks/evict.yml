---
- name: Evict the pods in the way
  slicewise.gpu.kubernetes_node:
    step: evict
  timeout: "{{ _kubernetes_node_step_seconds }}"
  when: _gpu_step.in_the_way | length > 0
