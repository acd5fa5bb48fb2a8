---
- name: Note on the host that its change has been seen through
  slicewise.gpu.dcgm_service:
    state: restored
