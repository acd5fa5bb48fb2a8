---
- name: Read the pods that wait for slices  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.kubernetes_queue_info:
  register: _gpu_queue_kubernetes
