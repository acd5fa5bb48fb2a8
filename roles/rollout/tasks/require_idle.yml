---
- name: Change nothing on a host that is still busy
  slicewise.gpu.rollout_progress:
    event: require_idle
