---
- name: Admit the host, or leave it with its exporter running
  block:
    - name: Plan, and refuse a host that cannot be changed
      ansible.builtin.import_tasks: plan.yml
      vars:
        _amd_partition_refused: [invalid, broken, busy]
  always:
    - name: Restore the exporter that a killed run left stopped
      slicewise.gpu.dcgm_service:
        state: restored
      when:
        - _gpu_plan_amd is failed
        - "'services' in _gpu_plan_amd.drift | default([])"

- name: Change the AMD GPUs
  ansible.builtin.include_tasks: change.yml
  when: _gpu_plan_amd.status != 'converged'
