---
- name: Stop the services that hold the GPUs
  slicewise.gpu.dcgm_service:
    state: stopped
    units: "{{ mig_services | default(omit) }}"
  when: mig_services is undefined or mig_services is none or mig_services | length > 0
