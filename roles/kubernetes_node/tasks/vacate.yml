---
- name: Make sure that a reboot would end no pod
  slicewise.gpu.kubernetes_node:
    step: vacate
    protect: "{{ mig_protect | default(omit) }}"
    services: "{{ mig_services | default(omit) }}"
  timeout: "{{ _kubernetes_node_step_seconds }}"
