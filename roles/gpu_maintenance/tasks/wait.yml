---
- name: Wait until nothing holds a GPU  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.gpu_maintenance:
    state: planned
    timeout: "{{ mig_busy_timeout | default(600) }}"
  register: _gpu_plan_maintenance
  timeout: "{{ mig_busy_timeout | default(600) | int + _gpu_progress.task_seconds }}"
  vars:
    _gpu_waits_for: the jobs on its GPUs
