---
- name: Compare the node with its devices  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.kubernetes_node:
    step: plan
  register: _gpu_plan_kubernetes
