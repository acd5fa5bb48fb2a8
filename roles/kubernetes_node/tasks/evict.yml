---
- name: Evict the pods in the way
  slicewise.gpu.kubernetes_node:
    step: evict
  timeout: "{{ _kubernetes_node_step_seconds }}"
  vars:
    _gpu_waits_for: "pods to end: {{ _gpu_step.in_the_way | map(attribute='name') | join(', ') }}"
  when: _gpu_step.in_the_way | length > 0
