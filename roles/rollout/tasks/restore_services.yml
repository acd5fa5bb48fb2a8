---
- name: Restore the services
  slicewise.gpu.dcgm_service:
    state: restored
