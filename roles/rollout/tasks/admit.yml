---
- name: Change nothing on a host that is still busy
  slicewise.gpu.rollout_turn:
    event: admit
