---
- name: Wire the devices into containers
  ansible.builtin.include_role:
    name: slicewise.gpu.container_runtime
  when: _rollout_switches.container_runtime

- name: Refresh DCGM and its exporter
  ansible.builtin.include_role:
    name: slicewise.gpu.dcgm
    tasks_from: refresh
  when: _gpu_outcome.disruptive or _rollout_switches.dcgm
